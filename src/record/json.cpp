// Schemas and records as JSON.

#include "base/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/errors.h"
#include "record/json.h"
#include "record/layers.h"
#include "record/schema_rules.h"
#include "text/text.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 7> kTypeNames{"image", "array", "text", "text_list",
                                                     "masks", "bytes", "layer"};

Field parse_field(const Json& json) {
  const auto type = json.at("type").get<std::string>();
  const auto* found = std::ranges::find(kTypeNames, type);
  if (found == kTypeNames.end()) throw UsageError(cat("'", type, "' is not a field type"));
  return {json.at("name").get<std::string>(),
          static_cast<FieldType>(found - kTypeNames.begin()),
          parse_dtype(json.value("dtype", "uint8")),
          json.value("shape", Shape{}),
          json.value("per_box", false),
          json.value("optional", false),
          json.value("scale", 1.0)};
}

Json element(const Array& array, std::size_t i) {
  if (std::isinf(array.number(i))) return array.number(i) > 0 ? "Infinity" : "-Infinity";
  switch (array.dtype()) {
    case DType::Bool: return array.integer(i) != 0;
    case DType::UInt64: return array.values<std::uint64_t>()[i];
    case DType::Float32: {
      // The shortest text that gives the float back: 30.7, not 30.700000762939453.
      std::array<char, 32> text{};
      const char* end = std::to_chars(text.begin(), text.end(), array.values<float>()[i]).ptr;
      return parse_number({text.data(), end}).value_or(array.number(i));
    }
    default: return is_floating(array.dtype()) ? Json(array.number(i)) : Json(array.integer(i));
  }
}

Json nested(const Array& array, std::size_t dimension, std::size_t& next) {
  if (dimension == array.shape().size()) return element(array, next++);
  Json list = Json::array();
  for (std::int64_t i = 0; i < array.shape()[dimension]; ++i) {
    list.push_back(nested(array, dimension + 1, next));
  }
  return list;
}

struct ValueToJson {
  Json operator()(const Array& array) const {
    std::size_t next = 0;
    return nested(array, 0, next);
  }
  Json operator()(const std::string& text) const { return text; }
  Json operator()(const std::vector<std::string>& texts) const { return texts; }
  Json operator()(const std::vector<Mask>& masks) const {
    Json list = Json::array();
    for (const Mask& mask : masks) {
      list.push_back({{"size", {mask.height, mask.width}}, {"counts", mask.runs}});
      if (!mask.values.empty()) list.back()["values"] = mask.values;
    }
    return list;
  }
  Json operator()(const Bytes& bytes) const { return {{"hex", in_hex(bytes)}}; }
};

Json class_name(const Schema& schema, std::int64_t label) {
  return label >= 0 && label < std::ssize(schema.classes) ? Json(schema.classes[label]) : Json();
}

/// Adds the record's members to `json`.
std::string with_record(Json json, const Record& record, const Schema& schema) {
  json["key"] = record.key;
  if (record.width > 0) {
    json["width"] = record.width;
    json["height"] = record.height;
  }
  for (const Field& field : schema.fields) {
    const auto found = record.fields.find(field.name);
    if (is_picture(field) || found == record.fields.end()) continue;
    // Appended without the search for its name, which would take quadratic time in a wide table.
    json.get_ref<Json::object_t&>().emplace_back(field.name,
                                                 std::visit(ValueToJson{}, found->second));
    if (schema.classes.empty()) continue;
    if (field.name == fields::kLabel) {
      json["class"] = class_name(schema, record.get<Array>(field.name).integer());
    } else if (field.name == fields::kBoxLabels) {
      Json& names = json["box_classes"] = Json::array();
      for (const std::int64_t label : record.get<Array>(field.name).values<std::int64_t>()) {
        names.push_back(class_name(schema, label));
      }
    }
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string Schema::to_json() const {
  Json json{{"fields", Json::array()}, {"classes", classes}};
  for (const Field& field : fields) {
    Json entry{{"name", field.name}, {"type", kTypeNames.at(static_cast<int>(field.type))}};
    if (field.type == FieldType::Array || field.type == FieldType::Layer) {
      entry["dtype"] = name_of(field.dtype);
      entry["shape"] = field.shape;
    }
    if (field.scale != 1) entry["scale"] = field.scale;
    if (field.per_box) entry["per_box"] = true;
    if (field.optional) entry["optional"] = true;
    json["fields"].push_back(entry);
  }
  if (!class_ids.empty()) json["class_ids"] = class_ids;
  if (!keypoint_names.empty()) json["keypoint_names"] = keypoint_names;
  if (!keypoint_flip.empty()) json["keypoint_flip"] = keypoint_flip;
  if (!sequence.empty()) json["sequence"] = sequence;
  if (!metadata.empty()) json["metadata"] = metadata;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Schema Schema::from_json(std::string_view json) {
  try {
    const Json parsed = Json::parse(json);
    Schema schema;
    for (const Json& field : parsed.at("fields")) schema.fields.push_back(parse_field(field));
    schema.classes = parsed.value("classes", schema.classes);
    schema.class_ids = parsed.value("class_ids", schema.class_ids);
    schema.keypoint_names = parsed.value("keypoint_names", schema.keypoint_names);
    schema.keypoint_flip = parsed.value("keypoint_flip", schema.keypoint_flip);
    schema.sequence = parsed.value("sequence", "");
    schema.metadata = parsed.value("metadata", "");
    check_schema(schema);
    return schema;
  } catch (const Json::exception& error) {
    throw BadData(cat("its schema is not valid: ", error.what()));
  } catch (const UsageError& error) {
    throw BadData(cat("its schema is not valid: ", error.what()));
  }
}

std::string Record::to_json(const Schema& schema) const {
  return with_record(Json::object(), *this, schema);
}

std::string numbered_json(std::size_t index, const Record& record, const Schema& schema) {
  if (record.has("index")) return record.to_json(schema);
  return with_record({{"index", index}}, record, schema);
}

}  // namespace stoker
