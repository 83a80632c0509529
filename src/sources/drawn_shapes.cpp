#include "sources/drawn_shapes.h"

#include <cmath>
#include <numbers>

#include "base/errors.h"
#include "sources/polygons.h"

namespace stoker {
namespace {

/// From points in a square from -1 to 1, which is stretched over the box and then turned.
DrawnShape stretched(std::string name, std::vector<double> points, const Box& box, double degrees) {
  const double angle = degrees * std::numbers::pi / 180;
  for (std::size_t i = 0; i < points.size(); i += 2) {
    const double x = points[i] * (box[2] - box[0]) / 2;
    const double y = points[i + 1] * (box[3] - box[1]) / 2;
    points[i] = (box[0] + box[2]) / 2 + x * std::cos(angle) - y * std::sin(angle);
    points[i + 1] = (box[1] + box[3]) / 2 + x * std::sin(angle) + y * std::cos(angle);
  }
  return DrawnShape::polygon(std::move(name), std::move(points));
}

std::vector<Mask> masks_of(const std::vector<DrawnShape>& shapes, int width, int height) {
  std::vector<Mask> masks;
  for (const DrawnShape& shape : shapes) {
    const auto [x1, y1, x2, y2] = shape.box;
    Polygons polygons;
    polygons.add(shape.outline.empty() ? std::vector{x1, y1, x2, y1, x2, y2, x1, y2}
                                       : shape.outline);
    masks.push_back(polygons.fill(width, height));
  }
  return masks;
}

}  // namespace

DrawnShape DrawnShape::polygon(std::string name, std::vector<double> outline) {
  if (outline.size() < 6 || outline.size() % 2 != 0)
    throw DataError(cat("the polygon '", name, "' has fewer than three whole points; correct it"));
  const Box box = bounds_of(outline);
  return {std::move(name), box, std::move(outline)};
}

DrawnShape DrawnShape::rectangle(std::string name, const Box& corners, double degrees) {
  if (degrees == 0) return {std::move(name), bounds_of(corners)};
  return stretched(std::move(name), {-1, -1, 1, -1, 1, 1, -1, 1}, corners, degrees);
}

DrawnShape DrawnShape::ellipse(std::string name, const Box& corners, double degrees) {
  constexpr int kCorners = 128;
  std::vector<double> points;
  for (int i = 0; i < kCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCorners;
    points.insert(points.end(), {std::cos(angle), std::sin(angle)});
  }
  return stretched(std::move(name), std::move(points), corners, degrees);
}

void DrawnShapesSource::finish(const PackRequest& request) {
  bool has_outlines = false;
  for (const DrawnImage& image : images_) {
    for (const DrawnShape& shape : image.shapes) {
      classes_.see_name(shape.name);
      has_outlines = has_outlines || !shape.outline.empty();
    }
  }
  size_ = images_.size();
  schema_.fields = {Field::image(), Field::boxes(), Field::box_labels()};
  if (has_outlines) schema_.fields.push_back(Field::masks());
  classes_.finish(schema_);
  for (const auto& [kind, count] : passed_over_) {
    request.warn(cat(request.path.string(), ": ", count, " of the kind '", kind,
                     "' are not stored, but only boxes and areas; to keep them, export as COCO, "
                     "or add the records with a Writer"));
  }
}

bool DrawnShapesSource::next(SourceItem& item) {
  if (images_.empty()) return false;
  DrawnImage image = std::move(images_.front());
  images_.pop_front();
  item = std::move(image.item);
  item.guard([&] {
    std::vector<Box> boxes;
    std::vector<std::int64_t> labels;
    for (const DrawnShape& shape : image.shapes) {
      boxes.push_back(shape.box);
      labels.push_back(classes_.label_of(shape.name));
    }
    item.record.fields = {{fields::kBoxes, to_array(boxes)},
                          {fields::kBoxLabels, Array::of(labels)}};
    if (image.read_image) item.record.fields[fields::kImage] = image.read_image();
  });
  if (schema_.find(fields::kMasks) == nullptr) return true;
  item.finish = [shapes = std::move(image.shapes)](Record& record, int width, int height) {
    record.fields[fields::kMasks] = masks_of(shapes, width, height);
  };
  return true;
}

}  // namespace stoker
