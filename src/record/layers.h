#pragma once

// A layer is a further image of a record, which follows the first one's geometry.

#include <algorithm>
#include <optional>

#include "base/rect.h"
#include "stoker/schema.h"
#include "stoker/size.h"

namespace stoker {

/// Whether the field holds an image file.
inline bool is_picture(const Field& field) {
  return field.type == FieldType::Image || field.type == FieldType::Layer;
}

/// Whether it holds a picture that follows no other.
inline bool is_camera(const Field& field) {
  return field.type == FieldType::Image && field.name != std::string_view(fields::kImage);
}

inline bool has_cameras(const Schema& schema) {
  return std::ranges::any_of(schema.fields, is_camera);
}

bool has_layers(const Schema& schema);

/// Throws UsageError if no dataset can have this layer. It may still lack its type, which a shape
/// that is empty stands for.
void check_layer(const Field& field, const Schema& schema);

/// A layer's size beside its image's. One of the two factors is 1.
struct LayerScale {
  static constexpr int kMost = 64;

  int larger = 1;
  int smaller = 1;

  /// The field's scale must be a possible one.
  static LayerScale of(const Field& field);
  /// Returns nothing unless the sizes differ by one whole factor.
  static std::optional<LayerScale> between(Size image, Size layer);

  double factor() const { return 1.0 * larger / smaller; }
  /// These take the image's pixels, in multiples of `smaller`.
  int of_length(int length) const;
  Size of_size(Size size) const { return {of_length(size.width), of_length(size.height)}; }
  Rect of_area(const Rect& area) const {
    return {of_length(area.left), of_length(area.top), of_length(area.right),
            of_length(area.bottom)};
  }
};

}  // namespace stoker
