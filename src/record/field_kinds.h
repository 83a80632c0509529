#pragma once

// How each built-in field follows the pixels. Code that moves, clips, checks or formats annotations
// goes by this table. Any other field stays as it is, except that one which is per box gains and
// loses rows with the boxes.

#include <algorithm>
#include <array>

#include "stoker/record.h"
#include "stoker/schema.h"

namespace stoker {

enum class Motion : std::uint8_t {
  None,
  /// It is the first of the pictures, which the layers follow.
  Pixels,
  /// It has a value for each box.
  WithBoxes,
  /// These are float32 corners x1, y1, x2, y2. A moved box is the one around its moved corners.
  Boxes,
  /// These are float32 triples x, y, visibility. A point whose visibility is 0 is absent, and one
  /// that leaves the picture becomes so.
  Points,
  /// These are float32 pairs x, y, of which each box has four. They may leave the picture.
  Corners,
  /// These are masks of the image's size.
  Masks,
};

struct FieldKind {
  const char* name;
  Motion motion;
  /// Makes the only form that a field of this name may have. `count` is its second dimension, for a
  /// kind in which the dataset chooses that.
  Field (*make)(int count);
};

inline constexpr std::array kFieldKinds{
    FieldKind{fields::kImage, Motion::Pixels, [](int) { return Field::image(); }},
    FieldKind{fields::kLabel, Motion::None, [](int) { return Field::label(); }},
    FieldKind{fields::kBoxes, Motion::Boxes, [](int) { return Field::boxes(); }},
    FieldKind{fields::kBoxLabels, Motion::WithBoxes, [](int) { return Field::box_labels(); }},
    FieldKind{fields::kKeypoints, Motion::Points, Field::keypoints},
    FieldKind{fields::kOrientedBoxes, Motion::Corners, [](int) { return Field::oriented_boxes(); }},
    FieldKind{fields::kMasks, Motion::Masks, [](int) { return Field::masks(); }},
    FieldKind{fields::kSegmentation, Motion::Masks, [](int) { return Field::segmentation(); }},
};

/// Null unless the name is a built-in field's.
inline const FieldKind* kind_called(std::string_view name) {
  const auto* found = std::ranges::find(kFieldKinds, name, &FieldKind::name);
  return found == kFieldKinds.end() ? nullptr : found;
}

inline Motion motion_of(std::string_view name) {
  const FieldKind* kind = kind_called(name);
  return kind == nullptr ? Motion::None : kind->motion;
}

/// Null if the record has no such field of that type.
template <class T>
T* find_field(Record& record, std::string_view name) {
  const auto found = record.fields.find(name);
  return found == record.fields.end() ? nullptr : std::get_if<T>(&found->second);
}

/// The values of an array field; none if the record lacks it.
inline std::span<const float> floats_in(const Record& record, const char* name) {
  return record.has(name) ? record.get<Array>(name).values<float>() : std::span<const float>();
}
inline std::span<float> floats_in(Record& record, const char* name) {
  auto* array = find_field<Array>(record, name);
  return array == nullptr ? std::span<float>() : array->values<float>();
}

/// Formats 1 and 2 did not reserve the name of oriented boxes, so a plain field may have it.
inline bool holds_corners(const Array& array) {
  const Shape& shape = array.shape();
  return array.dtype() == DType::Float32 && shape.size() == 3 && shape[1] == 4 && shape[2] == 2;
}

/// Calls `visit` with the values of each of the record's fields of boxes, of points or of corners.
template <class Visit>
void for_each_array(Record& record, Motion motion, const Visit& visit) {
  for (const FieldKind& kind : kFieldKinds) {
    Array* array = kind.motion == motion ? find_field<Array>(record, kind.name) : nullptr;
    if (array != nullptr && (motion != Motion::Corners || holds_corners(*array)))
      visit(array->values<float>());
  }
}

template <class Visit>
void for_each_mask(Record& record, const Visit& visit) {
  for (const FieldKind& kind : kFieldKinds) {
    if (kind.motion != Motion::Masks) continue;
    if (auto* masks = find_field<std::vector<Mask>>(record, kind.name))
      std::ranges::for_each(*masks, visit);
  }
}

}  // namespace stoker
