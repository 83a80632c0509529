#include "record/schema_rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/errors.h"
#include "base/json.h"
#include "base/wording.h"
#include "record/field_kinds.h"
#include "record/layers.h"
#include "text/encoding.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::size_t kMaxFields = 65535;
constexpr std::size_t kMaxRank = 16;
constexpr std::int64_t kMaxKeypoints = 65535;

void check_field(const Field& field, const Schema& schema) {
  const auto fail = [&](const auto&... why) {
    throw UsageError(cat("field '", field.name, "' ", why...));
  };
  if (field.name.empty() || !is_utf8(field.name)) fail("needs a name in UTF-8");
  if (const FieldKind* kind = kind_called(field.name)) {
    const std::int64_t count =
        field.shape.size() > 1 ? std::max<std::int64_t>(field.shape[1], 1) : 1;
    if (kind->make(static_cast<int>(count)).as_optional() != field.as_optional() &&
        kind->motion != Motion::Corners) {
      fail("is built in; ",
           worded(cat("make it with Field::", field.name, "()"), "leave it out of fields="),
           " or choose another name");
    }
  } else if (is_reserved_name(field.name) && (field.name != "index" || schema.sequence.empty())) {
    fail("has a reserved name; choose another");
  }
  if (field.type == FieldType::Masks && motion_of(field.name) != Motion::Masks) {
    fail(worded("must be Field::masks() or Field::segmentation()",
                R"(has a type that only "masks" and "segmentation" can have; rename it)"));
  }
  if (is_picture(field) && field.optional && !is_camera(field)) fail("cannot be optional");
  if (field.type == FieldType::Layer) check_layer(field, schema);
  if (field.type != FieldType::Layer && field.scale != 1) fail("is no layer, so it has no scale");
  if (field.shape.size() > kMaxRank ||
      std::ranges::any_of(field.shape, [](auto length) { return length < -1; })) {
    fail("has an impossible shape");
  }
  if (field.name == fields::kKeypoints && field.shape[1] > kMaxKeypoints)
    fail("is past the limit of 65,535 points a box; store them as an array");
  if (!field.per_box) return;
  if (schema.find(fields::kBoxes) == nullptr)
    fail("is per box, so ", worded("the schema needs Field::boxes()", "the records need boxes="));
  const bool has_rows = field.type == FieldType::Array
                            ? !field.shape.empty() && field.shape[0] == -1
                            : field.type == FieldType::TextList || field.type == FieldType::Masks;
  if (!has_rows) fail("is per box, so it must be a list of text or an array of shape [-1, ...]");
}

void check_array(const Array& array, const Field& field, const Schema& schema) {
  const auto fits = [](std::int64_t length, std::int64_t wanted) {
    return wanted == -1 ? length <= UINT32_MAX : length == wanted;
  };
  if (array.dtype() != field.dtype || !std::ranges::equal(array.shape(), field.shape, fits)) {
    throw BadData(cat("it is ", name_of(array.dtype()), " [", join(array.shape()),
                      "] where the schema has ", name_of(field.dtype), " [", join(field.shape),
                      "]"));
  }
  if (const Motion motion = motion_of(field.name);
      motion == Motion::Boxes || motion == Motion::Points ||
      (motion == Motion::Corners && holds_corners(array))) {
    if (!std::ranges::all_of(array.values<float>(), [](float x) { return std::isfinite(x); })) {
      throw BadData("a coordinate is not a finite number");
    }
  }
  if ((field.name == fields::kLabel || field.name == fields::kBoxLabels) &&
      !schema.classes.empty()) {
    for (const std::int64_t label : array.values<std::int64_t>()) {
      if (label < -1 || label >= std::ssize(schema.classes)) {
        throw BadData(cat("label ", label, " is not among the ", schema.classes.size(),
                          " classes; correct it or extend the class list"));
      }
    }
  }
}

void check_mask(const Mask& mask, const Record& record) {
  if (record.width > 0 && (mask.width != record.width || mask.height != record.height)) {
    throw BadData(cat("a mask is ", mask.width, "x", mask.height, " but the upright image is ",
                      record.width, "x", record.height, "; make the mask again at that size"));
  }
  if (mask.width <= 0 || mask.height <= 0 ||
      std::accumulate(mask.runs.begin(), mask.runs.end(), std::int64_t{0}) !=
          std::int64_t{mask.width} * mask.height ||
      (!mask.values.empty() && mask.values.size() != mask.runs.size())) {
    throw BadData("a mask's runs do not add up to its size");
  }
}

void check_text(const std::string& text) {
  if (!is_utf8(text)) throw BadData("the text is not UTF-8; convert it, or store it as bytes");
}

template <class T>
const T& as(const Value& value) {
  const T* found = std::get_if<T>(&value);
  if (found == nullptr) throw BadData("its value is of another type than the schema says");
  return *found;
}

/// Returns the length of the value's first dimension.
std::size_t check_value(const Value& value, const Field& field, const Record& record,
                        const Schema& schema) {
  switch (field.type) {
    case FieldType::Array: {
      const auto& array = as<Array>(value);
      check_array(array, field, schema);
      return array.shape().empty() ? 1 : static_cast<std::size_t>(array.shape()[0]);
    }
    case FieldType::Text: check_text(as<std::string>(value)); return 1;
    case FieldType::TextList: {
      const auto& texts = as<std::vector<std::string>>(value);
      std::ranges::for_each(texts, check_text);
      return texts.size();
    }
    case FieldType::Masks: {
      const auto& masks = as<std::vector<Mask>>(value);
      for (const Mask& mask : masks) check_mask(mask, record);
      if (!field.per_box && masks.size() != 1) throw BadData("it must hold exactly one mask");
      return masks.size();
    }
    default: return as<Bytes>(value).size();
  }
}

}  // namespace

bool is_reserved_name(std::string_view name) {
  for (const char* taken : {"index", "key", "width", "height", "class", "box_classes", "file_name",
                            "region", "flipped", "transform"}) {
    if (name == taken) return true;
  }
  return kind_called(name) != nullptr;
}

void check_schema(const Schema& schema) {
  if (schema.fields.size() > kMaxFields) throw UsageError("a schema holds at most 65,535 fields");
  std::set<std::string_view> names;
  for (const Field& field : schema.fields) {
    check_field(field, schema);
    if (!names.insert(field.name).second) {
      throw UsageError(cat("field '", field.name, "' is in the schema twice; rename one"));
    }
  }
  if (const Field* field = schema.find(schema.sequence);
      !schema.sequence.empty() && (field == nullptr || field->optional || is_picture(*field))) {
    throw UsageError(cat("the sequence '", schema.sequence,
                         "' must be a number or a text that every record has; add that field"));
  }
  if (!schema.metadata.empty() && !Json::parse(schema.metadata, nullptr, false).is_object())
    throw UsageError("the metadata must be a JSON object");
  if (!std::ranges::all_of(schema.classes, is_utf8) ||
      !std::ranges::all_of(schema.keypoint_names, is_utf8)) {
    throw UsageError("the names of classes and keypoints must be UTF-8");
  }
  if (!schema.class_ids.empty() && schema.class_ids.size() != schema.classes.size()) {
    throw UsageError("class_ids must be empty or hold one id per class");
  }
  const Field* keypoints = schema.find(fields::kKeypoints);
  std::vector<int> all(keypoints == nullptr ? 0 : keypoints->shape[1]);
  std::iota(all.begin(), all.end(), 0);
  if ((!schema.keypoint_names.empty() && schema.keypoint_names.size() != all.size()) ||
      (!schema.keypoint_flip.empty() && !std::ranges::is_permutation(schema.keypoint_flip, all))) {
    throw UsageError("keypoint_names and keypoint_flip must be empty or name each keypoint once");
  }
}

bool is_box_column_name(std::string_view name) {
  constexpr std::string_view kNames =
      "iscrowd is_crowd crowd area areas difficult is_difficult truncated is_truncated occluded "
      "is_occluded occlusion pose ignore invalid blur expression illumination is_group_of "
      "num_keypoints track_id track_ids";
  return is_among(lower(name), kNames);
}

bool could_be_per_box(const Field& field) {
  if (field.per_box) return false;
  return field.type == FieldType::TextList ||
         (field.type == FieldType::Array && !field.shape.empty() && field.shape[0] == -1);
}

std::string name_of_class(const Schema& schema, std::int64_t label) {
  const bool has_a_name = label >= 0 && label < std::ssize(schema.classes);
  return has_a_name ? schema.classes[label] : std::to_string(label);
}

std::size_t box_count(const Record& record) {
  const auto found = record.fields.find(fields::kBoxes);
  const Array* boxes = found == record.fields.end() ? nullptr : std::get_if<Array>(&found->second);
  return boxes == nullptr ? 0 : boxes->size() / 4;
}

void check_record(const Record& record, const Schema& schema) {
  const auto known = std::ranges::count_if(
      schema.fields, [&](const Field& field) { return record.has(field.name); });
  if (known < std::ssize(record.fields)) {
    const auto stranger = std::ranges::find_if(
        record.fields, [&](const auto& entry) { return schema.find(entry.first) == nullptr; });
    throw BadData(cat("field '", stranger->first, "' is not in the schema; add it there"));
  }
  for (const Field& field : schema.fields) check_field_of(record, field, schema);
}

void check_field_of(const Record& record, const Field& field, const Schema& schema) {
  const auto check = [&] {
    const auto found = record.fields.find(field.name);
    if (found == record.fields.end()) {
      if (field.optional) return;
      if (is_picture(field)) throw BadData("it is missing; supply it");
      throw BadData("it is missing; supply it, or make it optional in the schema");
    }
    const std::size_t rows = check_value(found->second, field, record, schema);
    if (field.per_box && rows != box_count(record)) {
      throw BadData(cat("it has ", rows, " values for ", box_count(record), " boxes"));
    }
  };
  with_error_prefix([&] { return cat("field '", field.name, "'"); }, check);
}

}  // namespace stoker
