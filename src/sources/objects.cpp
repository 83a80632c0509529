#include "sources/objects.h"

#include <cmath>
#include <numbers>

#include "base/errors.h"
#include "codec/planes.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr double kAbsent = std::numeric_limits<double>::quiet_NaN();

/// Stretches points in a square from -1 to 1 over the box, and then turns them.
std::vector<double> stretched(std::vector<double> points, const Box& box, double degrees) {
  const double angle = degrees * std::numbers::pi / 180;
  for (std::size_t i = 0; i < points.size(); i += 2) {
    const double x = points[i] * (box[2] - box[0]) / 2;
    const double y = points[i + 1] * (box[3] - box[1]) / 2;
    points[i] = (box[0] + box[2]) / 2 + x * std::cos(angle) - y * std::sin(angle);
    points[i + 1] = (box[1] + box[3]) / 2 + x * std::sin(angle) + y * std::cos(angle);
  }
  return points;
}

template <class Numbers>
Numbers scaled(Numbers numbers, double width, double height) {
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] *= i % 2 == 0 ? width : height;
  return numbers;
}

std::size_t width_of(const Field& column) { return column.shape.size() > 1 ? column.shape[1] : 1; }

}  // namespace

Outline outline_in(const Object& shape, std::vector<double>* points) {
  Outline outline;
  if (shape.is(Object::Kind::Dict)) {
    const std::vector<double> size = shape["size"].as_numbers("a mask's size");
    if (size.size() != 2 || std::ranges::max(size) > 1e9 || std::ranges::min(size) < 1)
      throw BadData("a mask has no valid size; add it");
    const Object& counts = shape["counts"];
    Mask mask{side_from(size[1]), side_from(size[0])};
    if (counts.is_string()) mask.runs = parse_compact_runs(counts.text);
    for (const double run : counts.is_string() ? std::vector<double>() : counts.as_numbers("a run"))
      mask.runs.push_back(static_cast<std::uint32_t>(std::clamp(run, 0.0, 4e9)));
    outline.mask = std::make_shared<Mask>(std::move(mask));
    return outline;
  }
  // One polygon may stand without a list around it, as numbers or as pairs.
  const bool is_one =
      shape.is(Object::Kind::Array) || (!shape.items.empty() && shape.items[0]->items.size() <= 2 &&
                                        (shape.items[0]->is_number() || shape.items.size() > 2));
  for (const Object* part : is_one ? std::vector{&shape} : shape.items) {
    const std::vector<double> polygon = part->as_numbers("a polygon's coordinate");
    outline.polygons.add(polygon);
    if (points != nullptr)
      points->insert(points->end(), polygon.begin(), polygon.end() - std::ssize(polygon) % 2);
  }
  return outline;
}

std::vector<double> with_visibility(std::span<const double> pairs) {
  std::vector<double> triples;
  for (std::size_t i = 0; i + 1 < pairs.size(); i += 2) {
    const double x = pairs[i];
    const double y = pairs[i + 1];
    triples.insert(triples.end(), {x, y, x >= 0 && y >= 0 && x + y > 0 ? 2.0 : 0.0});
  }
  return triples;
}

void Objects::add(const Box& box, std::int64_t label) {
  boxes.push_back(box);
  labels.push_back(label);
}

Outline& Objects::outline() {
  outlines.resize(boxes.size());
  return outlines.back();
}

void Objects::add_polygon(std::span<const double> points, std::int64_t label,
                          const std::string& group) {
  if (points.size() < 6 || points.size() % 2 != 0)
    throw BadData("a polygon has fewer than three whole points; correct it");
  const auto [x1, y1, x2, y2] = bounds_of(points);
  const std::size_t object =
      group.empty() ? boxes.size() : groups.try_emplace({label, group}, boxes.size()).first->second;
  if (object == boxes.size()) add({x1, y1, x2, y2}, label);
  Box& box = boxes[object];
  box = bounds_of(std::array{box[0], box[1], box[2], box[3], x1, y1, x2, y2});
  outlines.resize(boxes.size());
  outlines[object].polygons.add(points);
}

void Objects::add_rectangle(const Box& box, double degrees, std::int64_t label) {
  if (degrees == 0) return add(box, label);
  const std::vector<double> turned = stretched({-1, -1, 1, -1, 1, 1, -1, 1}, box, degrees);
  add_polygon(turned, label);
  set_corners(turned);
}

void Objects::set_corners(std::span<const double> eight) {
  std::ranges::copy(eight, corners[boxes.size() - 1].begin());
}

void Objects::add_ellipse(const Box& box, double degrees, std::int64_t label) {
  constexpr int kCorners = 128;
  std::vector<double> points;
  for (int i = 0; i < kCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCorners;
    points.insert(points.end(), {std::cos(angle), std::sin(angle)});
  }
  add_polygon(stretched(std::move(points), box, degrees), label);
}

void Objects::add_patch(const Array& patch, int left, int top, Size image, std::int64_t label) {
  if (image.width == 0 || image.height == 0)
    throw BadData("it has a painted mask, but not the image's size; add that");
  check_image_size(image.width, image.height);
  const std::int64_t width = patch.shape()[1];
  const std::int64_t right = std::min<std::int64_t>(left + width, image.width);
  const std::int64_t bottom = std::min<std::int64_t>(top + patch.shape()[0], image.height);
  Mask mask{image.width, image.height};
  std::int64_t done = 0;
  for (std::int64_t x = left; x < right; ++x) {
    for (std::int64_t y = top; y < bottom; ++y) {
      if (patch.integer((y - top) * width + x - left) == 0) continue;
      const std::int64_t at = x * image.height + y;
      if (mask.runs.empty() || at > done)
        mask.runs.insert(mask.runs.end(), {static_cast<std::uint32_t>(at - done), 0});
      ++mask.runs.back();
      done = at + 1;
    }
  }
  const std::int64_t area = std::int64_t{image.width} * image.height;
  if (done < area) mask.runs.push_back(area - done);
  add({1.0 * left, 1.0 * top, static_cast<double>(right), static_cast<double>(bottom)}, label);
  outline().mask = std::make_shared<Mask>(std::move(mask));
}

void Objects::set_keypoints(std::vector<double> triples) {
  if (triples.size() % 3 != 0)
    throw BadData("an object's keypoints are not x, y, v triples; correct them");
  if (triples.empty()) return;
  keypoints.resize(boxes.size());
  keypoints.back() = std::move(triples);
}

void Objects::set(std::size_t column, std::span<const double> row) {
  if (values.size() <= column) values.resize(column + 1);
  values[column].resize((boxes.size() - 1) * row.size(), kAbsent);
  values[column].insert(values[column].end(), row.begin(), row.end());
}

std::size_t ObjectFields::column(const Field& field) {
  const auto known = std::ranges::find(columns_, field.name, &Field::name);
  if (known != columns_.end()) return known - columns_.begin();
  columns_.emplace_back(field).per_box = true;
  return columns_.size() - 1;
}

double ObjectFields::number_for(std::string_view text) {
  return static_cast<double>(texts_.see(text, true));
}

void ObjectFields::see(const Objects& objects) {
  has_masks = has_masks || !std::ranges::all_of(objects.outlines, &Outline::empty);
  for (const auto& points : objects.keypoints) keypoints = std::max(keypoints, points.size() / 3);
  const auto is_a_fraction = [](double value) {
    return std::abs(value - std::floor(value)) > 0 || std::abs(value) > 0x1p53;
  };
  for (std::size_t i = 0; i < objects.values.size(); ++i) {
    if (columns_[i].dtype == DType::Int64 && std::ranges::any_of(objects.values[i], is_a_fraction))
      columns_[i].dtype = DType::Float64;
  }
}

void ObjectFields::declare(Schema& schema) const {
  schema.fields.push_back(Field::boxes());
  if (has_labels) schema.fields.push_back(Field::box_labels());
  schema.fields.insert(schema.fields.end(), columns_.begin(), columns_.end());
  if (is_oriented) schema.fields.push_back(Field::oriented_boxes());
  if (keypoints > 0) schema.fields.push_back(Field::keypoints(static_cast<int>(keypoints)));
  if (has_masks) schema.fields.push_back(Field::masks());
}

Value ObjectFields::values_in(const Objects& objects, std::size_t column) const {
  const Field& field = columns_[column];
  std::vector<double> numbers;
  if (column < objects.values.size()) numbers = objects.values[column];
  numbers.resize(objects.boxes.size() * width_of(field), kAbsent);
  const auto converted = [&](const auto& convert) {
    std::vector<decltype(convert(0.0))> all(numbers.size());
    std::ranges::transform(numbers, all.begin(), convert);
    return all;
  };
  if (field.type == FieldType::TextList)
    return converted([&](double text) { return texts_.seen().at(std::llround(text)).text; });
  Shape shape = field.shape;
  shape[0] = std::ssize(objects.boxes);
  if (field.dtype == DType::Float64) return Array::of(numbers, shape);
  if (field.dtype == DType::Float32)
    return Array::of(converted([](double value) { return static_cast<float>(value); }), shape);
  const auto whole = [](double value) -> std::int64_t {
    return std::isnan(value) ? 0 : std::llround(value);
  };
  return Array::of(converted(whole), shape);
}

void ObjectFields::place(const Objects& objects, Record& record, int width, int height) const {
  const double across = is_in_fractions ? width : 1;
  const double down = is_in_fractions ? height : 1;
  const std::int64_t count = std::ssize(objects.boxes);
  std::vector<float> edges;
  std::vector<float> corners;
  std::vector<Mask> masks;
  for (std::size_t i = 0; i < objects.boxes.size(); ++i) {
    const auto [x1, y1, x2, y2] = scaled(bounds_of(objects.boxes[i]), across, down);
    for (const double edge : {x1, y1, x2, y2}) edges.push_back(static_cast<float>(edge));
    if (is_oriented) {
      const auto own = objects.corners.find(i);
      for (const double value : own == objects.corners.end()
                                    ? std::array{x1, y1, x2, y1, x2, y2, x1, y2}
                                    : scaled(own->second, across, down))
        corners.push_back(static_cast<float>(value));
    }
    if (!has_masks || width == 0) continue;
    Outline outline = i < objects.outlines.size() ? objects.outlines[i] : Outline();
    if (outline.empty() && !leaves_boxes_empty)
      outline.polygons.add(std::array{x1, y1, x2, y1, x2, y2, x1, y2});
    outline.polygons.add(scaled(outline.fractions, width, height));
    masks.push_back(outline.mask ? *outline.mask : outline.polygons.fill(width, height));
  }
  record.fields[fields::kBoxes] = Array::of(edges, {count, 4});
  if (is_oriented) record.fields[fields::kOrientedBoxes] = Array::of(corners, {count, 4, 2});
  if (has_masks) record.fields[fields::kMasks] = std::move(masks);
  if (keypoints == 0) return;

  Array points(DType::Float32, {count, static_cast<std::int64_t>(keypoints), 3});
  for (std::size_t box = 0; box < objects.keypoints.size(); ++box) {
    const std::vector<double>& given = objects.keypoints[box];
    if (given.size() > keypoints * 3)
      throw BadData(cat("an object has more than ", keypoints, " keypoints; correct it"));
    float* out = &points.values<float>()[box * keypoints * 3];
    for (std::size_t i = 0; i + 2 < given.size(); i += 3) {
      if (given[i + 2] <= 0) continue;
      if (is_in_fractions && std::max(given[i], given[i + 1]) > 2) {
        throw BadData(
            "a keypoint is not in fractions of the image; divide pixels by its width and height");
      }
      out[i] = static_cast<float>(given[i] * across);
      out[i + 1] = static_cast<float>(given[i + 1] * down);
      out[i + 2] = static_cast<float>(given[i + 2]);
    }
  }
  record.fields[fields::kKeypoints] = std::move(points);
}

void ObjectFields::fill(Objects objects, SourceItem& item) const {
  auto& values = item.record.fields;
  item.has_objects = !objects.boxes.empty();
  if (has_labels) values[fields::kBoxLabels] = Array::of(objects.labels);
  for (std::size_t i = 0; i < columns_.size(); ++i)
    values[columns_[i].name] = values_in(objects, i);
  if (!is_in_fractions) {
    // The boxes are here at once, since they show which size of the image they were made for.
    place(objects, item.record, 0, 0);
    if (!has_masks) return;
  }
  item.finish = [this, objects = std::move(objects)](Record& record, int width, int height) {
    place(objects, record, width, height);
  };
}

void ObjectSource::add(Image image) {
  if (request_.wants_only_classes) return;
  fields_.see(image.objects);
  files_.mark_as_read(image.origin);
  files_.mark_as_read(image.path);
  images_.push_back(std::move(image));
  ++size_;
}

std::vector<std::string> ObjectSource::keys_without_paths(std::size_t count) const {
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < images_.size(); i += images_.size() / count + 1) {
    const Image& image = images_[i];
    if (image.path.empty() && !image.key.empty() && plan_.format != "labelme")
      keys.push_back(image.key);
  }
  return keys;
}

void ObjectSource::find_image(const PlannedFiles::File& file, std::string_view given,
                              Image& image) {
  if (!file.image.empty()) {
    image.key = file.image;
    return;
  }
  const std::string folder = file.key.substr(0, file.key.rfind('/') + 1);
  std::vector<fs::path> found =
      files_.companions(plan_.images, without_extension(file.key), file.path, is_an_image);
  const std::string name = found.size() == 1 ? "" : fs::path(key_of(given)).filename().string();
  if (found.empty() && !name.empty())
    found = files_.companions(plan_.images, folder + name, file.path, is_an_image);
  if (found.size() > 1) {
    const auto is_another = [&](const fs::path& path) { return path.filename() != name; };
    if (std::ranges::all_of(found, is_another))
      throw BadData(cat("both ", found[0].string(), " and ", found[1].string(),
                        " could be meant; remove one"));
    std::erase_if(found, is_another);
  }
  if (found.empty()) {
    const fs::path beside = file.path.parent_path();
    const fs::path named = whole_path(beside / key_of(given));
    const fs::path usual =
        plan_.images.folder.is_absolute() ? plan_.images.folder / folder : beside;
    found = {files_.is_file(named) ? named
                                   : usual / (name.empty() ? file.path.stem() : fs::path(name))};
  }
  image.key = folder + found[0].filename().string();
  image.path = found[0].native();
}

void ObjectSource::warn_of_bare_images(std::string_view kind) {
  if (!plan_.lists.empty() || images_.empty()) return;
  std::set<std::string_view> folders;
  for (const Image& image : images_)
    folders.insert(std::string_view(image.path).substr(0, image.path.rfind('/')));
  std::size_t count = 0;
  fs::path first;
  for (const std::string_view folder : folders) {
    if (!files_.is_folder(folder)) continue;
    for (const Listing::Entry& file : files_.list(folder).files) {
      if (file.is_image && !file.was_read && count++ == 0) first = fs::path(folder) / file.name;
    }
  }
  if (count == 0) return;
  request_.warn(cat(first.parent_path().string(), ": ", count, " images have no ", kind,
                    " file and are left out, such as ", first.filename().string()));
}

void ObjectSource::declare_fields() {
  schema_.fields.insert(schema_.fields.begin(), Field::image());
  if (has_objects_) fields_.declare(schema_);
  const auto has_a_box = [](const Image& image) { return !image.objects.boxes.empty(); };
  for (const auto& [kind, count] : left_out_) {
    const std::string message =
        cat(request_.path.string(), ": ", count, " of the kind '", kind,
            "' are not stored, but only boxes and areas; to keep them, export as COCO, or add the "
            "records with a Writer");
    // Without these, an object would pass for background.
    const bool are_objects = is_among(kind, "skeleton cuboid");
    are_objects || std::ranges::none_of(images_, has_a_box) ? request_.fail_or_warn(message)
                                                            : request_.warn(message);
  }
}

bool ObjectSource::read(SourceItem& item) {
  if (images_.empty()) return false;
  Image image = std::move(images_.front());
  images_.pop_front();
  item.record.key = std::move(image.key);
  item.origin = std::move(image.origin);
  item.problem = std::move(image.problem);
  item.image = image.path;
  item.declared_width = image.size.width;
  item.declared_height = image.size.height;
  item.guard([&] {
    if (image.fill) image.fill(item.record);
    if (item.image.empty() && !item.record.has(fields::kImage) && !item.record.key.empty())
      item.image = files_.locate(plan_.images, item.record.key);
    if (!has_objects_ || !item.problem.empty()) return;
    for (std::int64_t& label : image.objects.labels) label = classes_.label_at(label);
    fields_.fill(std::move(image.objects), item);
    if (!image.finish) return;
    item.finish = [first = item.finish, then = image.finish](Record& record, int width,
                                                             int height) {
      if (first) first(record, width, height);
      then(record);
    };
  });
  return true;
}

}  // namespace stoker
