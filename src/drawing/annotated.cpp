#include "drawing/annotated.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "drawing/name_places.h"
#include "record/doubts.h"
#include "record/field_kinds.h"
#include "record/mask.h"
#include "record/schema_rules.h"

namespace stoker::drawing {
namespace {

std::int64_t label_of_box(const Record& record, std::size_t box) {
  return record.has(fields::kBoxLabels) ? record.get<Array>(fields::kBoxLabels).integer(box) : 0;
}

Point scaled_point(const float* at, double scale) {
  const auto near = [&](float value) {
    return static_cast<int>(std::lround(std::clamp(value * scale, -1e6, 1e6)));
  };
  return {near(at[0]), near(at[1])};
}

/// `label` colours a binary mask; a semantic one has a colour per value, and none for 0.
void tint(Drawing& image, const Mask& mask, std::int64_t label) {
  if (mask.width == 0 || mask.height == 0) return;
  RunReader runs(mask);
  std::int64_t passed = 0;
  for (int x = 0; x < image.width(); ++x) {
    const std::int64_t column = (2L * x + 1) * mask.width / (2L * image.width());
    // A mask that is enlarged gives one column to several, so each starts from a copy.
    runs.advance(column * mask.height - passed);
    passed = column * mask.height;
    RunReader in_column = runs;
    std::int64_t last_row = 0;
    for (int y = 0; y < image.height(); ++y) {
      const std::int64_t row = (2L * y + 1) * mask.height / (2L * image.height());
      in_column.advance(row - last_row);
      last_row = row;
      const auto value = static_cast<std::int32_t>(in_column.value());
      if (value == 0) continue;
      const bool is_ignored = value == 255 || value < 0;
      image.blend({x, y}, is_ignored ? kWhite : color_for(mask.values.empty() ? label : value),
                  0.45);
    }
  }
}

void draw_masks(Annotated& out, const Record& record, const Schema& schema) {
  if (record.has(fields::kSegmentation)) {
    const bool has_names = classes_name_mask_values(schema) && !record.has(fields::kBoxes);
    const std::size_t named_values = has_names ? schema.classes.size() : 0;
    for (const Mask& mask : record.get<std::vector<Mask>>(fields::kSegmentation)) {
      tint(out.drawing, mask, 0);
      for (const std::uint32_t value : mask.values) {
        if (value < named_values && value != 0 && value != 255) out.unnamed.insert(value);
      }
    }
  }
  if (!record.has(fields::kMasks)) return;
  const auto& masks = record.get<std::vector<Mask>>(fields::kMasks);
  for (std::size_t box = 0; box < masks.size(); ++box)
    tint(out.drawing, masks[box], label_of_box(record, box));
}

/// A reversed box is drawn between its corners, and the smallest box still has a pixel.
std::vector<Rect> scaled_boxes(const Record& record, double scale) {
  const auto edges = floats_in(record, fields::kBoxes);
  std::vector<Rect> boxes;
  for (std::size_t i = 0; i + 4 <= edges.size(); i += 4) {
    const Point one = scaled_point(&edges[i], scale);
    const Point other = scaled_point(&edges[i + 2], scale);
    const Point start{std::min(one.x, other.x), std::min(one.y, other.y)};
    boxes.push_back({start.x, start.y, std::max({one.x, other.x, start.x + 1}),
                     std::max({one.y, other.y, start.y + 1})});
  }
  return boxes;
}

/// Returns false if the record has no oriented boxes.
bool outline_oriented(Drawing& image, const Record& record, double scale) {
  const auto found = record.fields.find(fields::kOrientedBoxes);
  const Array* array = found == record.fields.end() ? nullptr : std::get_if<Array>(&found->second);
  if (array == nullptr || !holds_corners(*array) || array->size() != 8 * box_count(record))
    return false;
  const auto corners = array->values<float>();
  for (std::size_t i = 0; i < corners.size(); i += 2) {
    const Point from = scaled_point(&corners[i], scale);
    const Point to = scaled_point(&corners[i / 8 * 8 + (i + 2) % 8], scale);
    const int steps =
        std::clamp(std::max(std::abs(to.x - from.x), std::abs(to.y - from.y)), 1, 1 << 14);
    for (int step = 0; step <= steps; ++step) {
      const auto between = [&](int a, int b) {
        return static_cast<int>(std::lround(std::lerp(a, b, 1.0 * step / steps)));
      };
      image.blend({between(from.x, to.x), between(from.y, to.y)},
                  color_for(label_of_box(record, i / 8)), 1);
    }
  }
  return true;
}

void name_boxes(Annotated& out, const std::vector<Rect>& boxes, const Record& record,
                const Schema& schema) {
  Drawing& image = out.drawing;
  const int side = std::max(image.width(), image.height());
  const int zoom = zoom_for(side);
  std::vector<std::string> names;
  std::vector<Point> sizes;
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    names.push_back(drawn_name(schema, label_of_box(record, box)));
    sizes.push_back(size_of_text(names.back(), zoom));
  }
  const bool is_crowded = std::ssize(boxes) > side / 5;
  std::vector<std::optional<Point>> places(boxes.size());
  if (!is_crowded) places = place_names(boxes, sizes, {image.width(), image.height()});
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    const std::int64_t label = label_of_box(record, box);
    if (const std::optional<Point>& place = places[box]) {
      image.write(names[box], *place, color_for(label), zoom);
    } else {
      out.unnamed.insert(label);
    }
  }
}

/// Those that swap on a flip are red on one side and blue on the other.
void draw_keypoints(Drawing& image, const Record& record, const Schema& schema, double scale) {
  const auto points = floats_in(record, fields::kKeypoints);
  const std::size_t boxes = floats_in(record, fields::kBoxes).size() / 4;
  for (std::size_t i = 0; i < points.size() / 3; ++i) {
    if (points[3 * i + 2] == 0) continue;
    const int own = static_cast<int>(i % (points.size() / 3 / boxes));
    const int twin = schema.keypoint_flip.empty() ? own : schema.keypoint_flip[own];
    Ink ink{255, 255, 0};
    if (twin != own) ink = twin > own ? Ink{255, 30, 30} : Ink{30, 120, 255};
    image.dot(scaled_point(&points[3 * i], scale), ink);
  }
}

/// Throws unless the per-box fields can be indexed by the boxes.
void check_annotations(const Record& record, const Schema& schema) {
  const auto size_of_array = [&](const char* name) {
    return record.has(name) ? record.get<Array>(name).size() : 0;
  };
  const std::size_t boxes = size_of_array(fields::kBoxes) / 4;
  const std::size_t points = size_of_array(fields::kKeypoints) / 3;
  const bool masks_fit =
      !record.has(fields::kMasks) || record.get<std::vector<Mask>>(fields::kMasks).size() == boxes;
  const bool labels_fit =
      !record.has(fields::kBoxLabels) || size_of_array(fields::kBoxLabels) == boxes;
  const bool points_fit =
      points == 0 ||
      (boxes > 0 && points % boxes == 0 &&
       (schema.keypoint_flip.empty() || points / boxes == schema.keypoint_flip.size()));
  require(masks_fit && labels_fit && points_fit,
          "the masks, labels or keypoints are not one for each box, so they cannot be drawn");
}

/// The first one or three channels. Samples wider than 8 bits are stretched over their own range.
Array viewable(const Array& picture) {
  const Shape& shape = picture.shape();
  require(shape.size() == 3 && picture.size() > 0, "only an image with pixels can be drawn");
  const std::int64_t shown = shape[2] < 3 ? 1 : 3;
  if (picture.dtype() == DType::UInt8 && shown == shape[2]) return picture;
  Array pixels(DType::UInt8, {shape[0], shape[1], shown});
  const auto value_of = [&](std::size_t i) {
    return picture.number(i / shown * shape[2] + i % shown);
  };
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (!std::isfinite(value_of(i))) continue;
    low = std::min(low, value_of(i));
    high = std::max(high, value_of(i));
  }
  if (picture.dtype() == DType::UInt8) std::tie(low, high) = std::pair{0, 255};
  const auto bytes = pixels.values<std::uint8_t>();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (std::isfinite(value_of(i)) && high > low)
      bytes[i] = static_cast<std::uint8_t>(std::lround(255 * (value_of(i) - low) / (high - low)));
  }
  return pixels;
}

}  // namespace

Ink color_for(std::int64_t label) {
  const double hue = static_cast<double>((label % 180 + 181) * 67 % 180) / 30;
  const auto level = [&](int offset) {
    const double place = std::fmod(hue + offset, 6);
    return static_cast<std::uint8_t>(255 - 220 * std::clamp(std::min(place, 4 - place), 0.0, 1.0));
  };
  return {level(5), level(3), level(1)};
}

std::string drawn_name(const Schema& schema, std::int64_t label) {
  constexpr std::size_t kLongest = 24;
  const std::string name = name_of_class(schema, label);
  const bool is_ascii = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
  const std::string shown = name.size() > kLongest ? name.substr(0, kLongest - 2) + ".." : name;
  return is_ascii ? shown : cat(label, ":", shown);
}

void mark_box(Drawing& image, const Record& record, std::size_t box, int annotated_side) {
  constexpr Ink kRed{255, 0, 0};
  const double side = std::max(image.width(), image.height());
  const Rect edges = scaled_boxes(record, side / annotated_side).at(box);
  const Point start{std::clamp(edges.left, 0, image.width() - 1),
                    std::clamp(edges.top, 0, image.height() - 1)};
  const Point end{std::clamp(edges.right, start.x + 1, image.width()),
                  std::clamp(edges.bottom, start.y + 1, image.height())};
  image.outline(start, end, kRed, 4);
}

Annotated draw_annotated(const Array& picture, int side, const Record& record, int annotated_side,
                         const Schema& schema) {
  const Array pixels = viewable(picture);
  const Shape& shape = pixels.shape();
  check_annotations(record, schema);
  const auto scaled = [&](std::int64_t length) {
    const double share =
        static_cast<double>(length) / static_cast<double>(std::max(shape[0], shape[1]));
    return std::max(static_cast<int>(std::lround(share * side)), 1);
  };
  Annotated out{Drawing(pixels, scaled(shape[1]), scaled(shape[0]))};
  const double scale = static_cast<double>(side) / annotated_side;
  draw_masks(out, record, schema);
  const std::vector<Rect> boxes = scaled_boxes(record, scale);
  const bool is_oriented = outline_oriented(out.drawing, record, scale);
  for (std::size_t box = 0; !is_oriented && box < boxes.size(); ++box) {
    out.drawing.outline({boxes[box].left, boxes[box].top}, {boxes[box].right, boxes[box].bottom},
                        color_for(label_of_box(record, box)), zoom_for(side));
  }
  if (record.has(fields::kBoxLabels)) name_boxes(out, boxes, record, schema);
  draw_keypoints(out.drawing, record, schema, scale);
  return out;
}

}  // namespace stoker::drawing
