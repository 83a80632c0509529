#include "sources/mapper.h"

#include <cmath>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/mask_file.h"
#include "sources/rows/nested.h"
#include "text/text.h"

namespace stoker {
namespace {

Mask instance_mask(const Value& picture) {
  const Bytes* file = std::get_if<Bytes>(&picture);
  return Mask::from_pixels(
      file != nullptr ? decode_mask(*file).numbers : class_numbers(std::get<Array>(picture)), true);
}

bool is_absent(const Object& value) {
  return value.is(Object::Kind::None) || (value.is(Object::Kind::Text) && trim(value.text).empty());
}

/// Every batch has a tensor for each camera.
constexpr std::size_t kMostCameras = 64;

std::string camera_name(const PlannedColumn& column, std::size_t number) {
  return cat(column.field.empty() ? column.name : column.field, "_", number);
}

}  // namespace

std::vector<std::string> labels_in(std::string_view cell, const PlannedColumn& column) {
  std::vector<std::string> labels;
  for (const std::string_view word : words(cell, column.separator)) {
    if (!trim(word).empty()) labels.emplace_back(trim(word));
  }
  return labels;
}

std::uint64_t lengths_of_boxes(const SourcePlan& plan, const ColumnSurvey& survey) {
  const auto first = std::ranges::find(plan.columns, Role::Boxes, &PlannedColumn::role);
  if (first == plan.columns.end() || survey.number_of(first->name) == survey.columns().size())
    return 0;
  const ColumnFacts& facts = survey.columns()[survey.number_of(first->name)];
  return std::ranges::count(plan.columns, Role::Boxes, &PlannedColumn::role) == 1 ? facts.box_counts
                                                                                  : facts.lengths;
}

std::size_t keypoints_in(const Field& field) {
  const Shape& shape = field.shape;
  if (field.type != FieldType::Array || shape.size() < 2 || shape[1] <= 0) return 0;
  if (shape.size() == 2) return shape[1] % 3 == 0 ? shape[1] / 3 : 0;
  return shape.size() == 3 && (shape[2] == 2 || shape[2] == 3) ? shape[1] : 0;
}

Mapper::Mapper(const Source& source, const ClassList& classes, const ColumnSurvey& survey,
               Schema& schema)
    : request_(source.request()),
      plan_(source.plan()),
      classes_(classes),
      survey_(survey),
      form_(BoxFormat::called(plan_.box_format).form) {
  const auto fail = [&](const auto&... why) {
    throw BadData(cat(request_.path.string(), ": ", why...));
  };
  std::vector<bool> is_planned(survey.columns().size());
  for (const PlannedColumn& planned : plan_.columns) {
    const std::size_t number = survey.number_of(planned.name);
    if (number == is_planned.size() && planned.role == Role::Drop) continue;
    if (number == is_planned.size())
      fail("it has no column '", planned.name, "'; correct the plan");
    is_planned[number] = true;
    columns_.push_back({planned, number, &survey.columns()[number]});
    if (planned.role == Role::Boxes) boxes_.push_back(number);
  }
  if (const auto other = std::ranges::find(is_planned, false); other != is_planned.end())
    fail("the plan lacks its column '", survey.columns()[other - is_planned.begin()].name,
         "'; add it");
  if (boxes_.size() > 1 && boxes_.size() != 4)
    fail("the boxes need one column, or four; correct the plan");

  objects_.has_labels = false;
  std::ranges::stable_sort(columns_, {},
                           [](const Column& column) { return column.role == Role::Field; });
  std::size_t pictures = 0;
  for (Column& column : columns_) {
    declare(column, schema);
    if (column.role == Role::Image || column.role == Role::Segmentation)
      pictures = schema.fields.size();
  }
  // Without an image there is no size to multiply by.
  objects_.is_in_fractions =
      BoxFormat::called(plan_.box_format).is_in_fractions && schema.find(fields::kImage) != nullptr;
  Schema of_objects;
  if (!boxes_.empty()) objects_.declare(of_objects);
  schema.fields.insert(schema.fields.begin() + static_cast<std::ptrdiff_t>(pictures),
                       of_objects.fields.begin(), of_objects.fields.end());
}

void Mapper::declare(Column& column, Schema& schema) {
  Field& field = column.stored = survey_.field_of(*column.facts);
  const auto add_once = [&](const Field& built_in) {
    if (schema.find(built_in.name) == nullptr) schema.fields.push_back(built_in);
  };
  switch (column.role) {
    case Role::Image: return add_once(Field::image());
    case Role::Segmentation: return add_once(Field::segmentation());
    case Role::Cameras:
      for (std::size_t i = 0; i < std::min(column.facts->longest_list, kMostCameras); ++i)
        schema.fields.push_back(Field::camera(camera_name(column, i)).as_optional());
      return;
    case Role::Label:
      return add_once(field.optional ? Field::label().as_optional() : Field::label());
    case Role::Labels:
    case Role::Flag: return add_once(Field::multi_hot(static_cast<int>(plan_.classes.size())));
    case Role::BoxLabels: objects_.has_labels = true; return;
    case Role::Keypoints: objects_.keypoints = keypoints_in(field); return;
    case Role::Masks:
    case Role::Outlines: objects_.has_masks = true; return;
    case Role::Field: break;
    default: return;
  }
  const bool is_a_list = field.type == FieldType::TextList || !field.shape.empty();
  field.name = column.field.empty() ? column.name : column.field;
  field.per_box = is_a_list && !boxes_.empty() &&
                  column.facts->lengths == lengths_of_boxes(plan_, survey_) &&
                  std::ranges::count(plan_.layers, field.name) == 0;
  field.optional = field.optional && !field.per_box;
  schema.fields.push_back(field);
}

std::int64_t Mapper::label_of(const Object& value, const Column& column) const {
  if (is_absent(value)) throw BadData("a box has no label, as others do; add one");
  if (value.number != std::floor(value.number) || !value.items.empty())
    throw BadData(cat("its '", column.name, "' is no label; rename it with ", option_name("map")));
  const bool is_name = classes_.own.names.empty() ? column.facts->has_text : !value.is_number();
  return classes_.label_of(label_text(value), is_name);
}

fs::path Mapper::locate(const FileRule& rule, const Object& picture) const {
  const std::string name = path_of(picture);
  if (name.empty()) throw BadData("it is empty; supply it");
  fs::path file = request_.files.locate(rule, name);
  // A downloaded table must not be able to take any file of this machine's into the dataset.
  if (is_pair(picture) && request_.rows == nullptr && !lies_within(file, rule.folder) &&
      !lies_within(fs::weakly_canonical(file), fs::weakly_canonical(rule.folder))) {
    throw BadData(cat("the table holds only its path, ", name, ", which leads out of ",
                      rule.folder.string(), "; allow that by giving the folder of the images with ",
                      option_name("images")));
  }
  return file;
}

Value Mapper::read(const Object& picture) const {
  const Object& content = content_of(picture);
  if (content.is(Object::Kind::Bytes)) {
    const ByteSpan file = bytes_of(content.text);
    return Bytes(file.begin(), file.end());
  }
  if (!content.is(Object::Kind::None)) return array_in(content);
  const fs::path file = locate(plan_.images, picture);
  return with_error_prefix([&] { return file.string(); },
                           [&] { return request_.files.read(file); });
}

void Mapper::fill_picture(const Column& column, const Object& value, SourceItem& item) const {
  const bool is_image = column.role == Role::Image;
  if (is_image && item.record.key.empty()) item.record.key = key_of(path_of(value));
  if (is_image && value.is(Object::Kind::None) && plan_.format == "webdataset") {
    throw BadData(
        "it has none, as other samples do; a sample's files must be neighbours (tar --sort=name)");
  }
  if (content_of(value).is(Object::Kind::None)) {
    const auto rule =
        is_image ? plan_.companions.end() : plan_.companions.find(fields::kSegmentation);
    (is_image ? item.image : item.mask) =
        locate(rule == plan_.companions.end() ? plan_.images : rule->second, value);
    return;
  }
  Value& picture = item.record.fields[is_image ? fields::kImage : fields::kSegmentation] =
      read(value);
  if (Array* pixels = std::get_if<Array>(&picture))
    *pixels = is_image ? image_samples(std::move(*pixels), scale) : class_numbers(*pixels);
}

void Mapper::fill_cameras(const Column& column, const Object& list, SourceItem& item) const {
  if (!list.is(Object::Kind::List) && !is_absent(list))
    throw BadData("it is no list of images, as in other rows; make it one");
  const std::size_t count = list.items.size();
  if (count > kMostCameras) {
    throw BadData(cat("its ", count, " images are past the limit of ", kMostCameras,
                      "; pack them as the frames of a sequence"));
  }
  if (count > column.facts->longest_list) {
    throw BadData(cat("it has ", count, " images, which none of the first ", survey_.rows(),
                      " records has; put such a record first"));
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (is_absent(*list.items[i])) continue;
    Value& picture = item.record.fields[camera_name(column, i)] = read(*list.items[i]);
    if (Array* pixels = std::get_if<Array>(&picture))
      *pixels = image_samples(std::move(*pixels), scale);
  }
}

void Mapper::fill_column(const Column& column, const Object& value, Arena& arena,
                         SourceItem& item) const {
  auto& values = item.record.fields;
  const auto multi_hot = [&] {
    const auto [entry, is_new] = values.try_emplace(fields::kMultiHot);
    if (is_new) entry->second = Array(DType::Float32, {std::ssize(plan_.classes)});
    return std::get<Array>(entry->second).values<float>();
  };
  const auto mark = [&](std::int64_t label) {
    if (label < 0 || label >= std::ssize(plan_.classes))
      throw BadData(cat("label ", label, " is not among the classes; correct it"));
    multi_hot()[label] = 1;
  };
  switch (column.role) {
    case Role::Image:
    case Role::Segmentation: return fill_picture(column, value, item);
    case Role::Cameras: return fill_cameras(column, value, item);
    case Role::Key:
      if (!value.is(Object::Kind::None)) item.record.key = value.to_text();
      return;
    case Role::Width: item.declared_width = side_from(value.number); return;
    case Role::Height: item.declared_height = side_from(value.number); return;
    case Role::Label:
      if (!is_absent(value)) values[fields::kLabel] = Array::scalar(label_of(value, column));
      return;
    case Role::Flag:
      multi_hot();
      if (value.number > 0) mark(classes_.label_of(column.name, true));
      return;
    case Role::Labels:
      multi_hot();
      for (const Object* cell : value.is(Object::Kind::List) ? value.items : std::vector{&value}) {
        for (const std::string& label :
             labels_in(is_absent(*cell) ? "" : label_text(*cell), column))
          mark(classes_.label_of(label, !parse_whole_number(label) || classes_.has_names()));
      }
      return;
    case Role::Field: break;
    default: return;
  }
  if (value.is(Object::Kind::None) && !column.stored.per_box) return;
  Value& stored = values[column.stored.name] =
      to_value(value.is(Object::Kind::None) ? arena.add(Object::Kind::List) : value, column.stored);
  Array* samples = std::get_if<Array>(&stored);
  if (samples != nullptr && std::ranges::count(plan_.layers, column.stored.name) > 0)
    *samples = with_channels_last(std::move(*samples));
}

void Mapper::fill_objects(const std::vector<const Object*>& values, Arena& arena,
                          SourceItem& item) const {
  std::vector<std::vector<double>> numbers;
  for (const std::size_t column : boxes_)
    numbers.push_back(values[column]->as_numbers(survey_.columns()[column].name));
  const bool is_whole = boxes_.size() == 1;
  const std::size_t count = numbers[0].size() / (is_whole ? 4 : 1);
  const auto expect = [&](std::size_t column, std::size_t found, std::size_t each) {
    if (found == count * each) return;
    throw BadData(cat("'", survey_.columns()[column].name, "' has ", found, " values for ", count,
                      " boxes; correct it"));
  };
  for (std::size_t i = 0; i < boxes_.size(); ++i)
    expect(boxes_[i], numbers[i].size(), is_whole ? 4 : 1);

  Objects objects;
  for (std::size_t i = 0; i < count; ++i) {
    Box box{};
    for (std::size_t edge = 0; edge < 4; ++edge)
      box[edge] = is_whole ? numbers[0][4 * i + edge] : numbers[edge][i];
    objects.add(to_corners(box, form_), -1);
  }
  std::vector<Value> pictures;
  for (const Column& column : columns_) {
    if (column.role <= Role::Boxes) continue;
    const auto items = items_of(*values[column.number], arena);
    if (column.role != Role::Outlines || !items.empty()) expect(column.number, items.size(), 1);
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (column.role == Role::BoxLabels) objects.labels[i] = label_of(*items[i], column);
      if (column.role == Role::Masks) pictures.push_back(read(*items[i]));
      if (column.role == Role::Outlines) objects.outlines.push_back(outline_in(*items[i]));
      if (column.role != Role::Keypoints) continue;
      std::vector<double>& points =
          objects.keypoints.emplace_back(items[i]->as_numbers(column.name));
      if (column.stored.shape.back() == 2) points = with_visibility(points);
    }
  }
  objects_.fill(std::move(objects), item);
  if (pictures.empty()) return;
  item.finish = [pictures = std::move(pictures), before = item.finish](Record& record, int width,
                                                                       int height) {
    before(record, width, height);
    std::vector<Mask> masks;
    std::ranges::transform(pictures, std::back_inserter(masks), instance_mask);
    record.fields[fields::kMasks] = std::move(masks);
  };
}

void Mapper::fill(const std::vector<const Object*>& values, Arena& arena, SourceItem& item) const {
  for (const Column& column : columns_) {
    with_error_prefix([&] { return cat("'", column.name, "'"); },
                      [&] { fill_column(column, *values[column.number], arena, item); });
  }
  if (!boxes_.empty()) fill_objects(values, arena, item);
}

void Mapper::check_unseen(const std::vector<const Object*>& values, bool has_all_classes) const {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Object& value = *values[i];
    const ColumnFacts& facts = survey_.columns()[i];
    const auto column = std::ranges::find(columns_, i, &Column::number);
    if (value.is(Object::Kind::None)) continue;
    if (column == columns_.end() || (column->role == Role::Field && !facts.has_values())) {
      throw BadData(cat("it has '", facts.name, "', which none of the first ", survey_.rows(),
                        " records has; put such a record first"));
    }
    if (has_all_classes || (column->role != Role::Label && column->role != Role::BoxLabels))
      continue;
    for (const Object* label : value.is(Object::Kind::List) ? value.items : std::vector{&value}) {
      if (is_absent(*label) || !problem_in([&] { label_of(*label, *column); })) continue;
      throw BadData(cat("its '", facts.name, "' has ", label->to_text(),
                        ", which is no class of the first ", survey_.rows(),
                        " records; list all the classes with ", option_name("classes")));
    }
  }
}

}  // namespace stoker
