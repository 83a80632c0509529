#include "stoker/schema.h"

#include <algorithm>

namespace stoker {
namespace {

Field per_box(Field field) {
  field.per_box = true;
  return field;
}

}  // namespace

Field Field::image() { return {fields::kImage, FieldType::Image}; }
Field Field::camera(std::string name) { return {std::move(name), FieldType::Image}; }
Field Field::label() { return array(fields::kLabel, DType::Int64); }
Field Field::multi_hot(int classes) { return array(fields::kMultiHot, DType::Float32, {classes}); }
Field Field::boxes() { return stoker::per_box(array(fields::kBoxes, DType::Float32, {-1, 4})); }
Field Field::box_labels() { return box_column(fields::kBoxLabels, DType::Int64); }
Field Field::masks() { return stoker::per_box({fields::kMasks, FieldType::Masks}); }
Field Field::segmentation() { return {fields::kSegmentation, FieldType::Masks}; }
Field Field::text(std::string name) { return {std::move(name), FieldType::Text}; }
Field Field::text_list(std::string name) { return {std::move(name), FieldType::TextList}; }
Field Field::bytes(std::string name) { return {std::move(name), FieldType::Bytes}; }

Field Field::layer(std::string name) { return {std::move(name), FieldType::Layer}; }

Field Field::layer(std::string name, DType dtype, int channels, double scale) {
  return {std::move(name), FieldType::Layer, dtype, {channels}, false, false, scale};
}

Field Field::oriented_boxes() {
  return stoker::per_box(array(fields::kOrientedBoxes, DType::Float32, {-1, 4, 2}));
}

Field Field::keypoints(int count) {
  return stoker::per_box(array(fields::kKeypoints, DType::Float32, {-1, count, 3}));
}

Field Field::box_column(std::string name, DType dtype) {
  return stoker::per_box(array(std::move(name), dtype, {-1}));
}

Field Field::array(std::string name, DType dtype, Shape shape) {
  return {std::move(name), FieldType::Array, dtype, std::move(shape)};
}

Field Field::as_optional() const {
  Field field = *this;
  field.optional = true;
  return field;
}

const Field* Schema::find(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace stoker
