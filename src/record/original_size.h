#pragma once

// An image that `max_side` shrinks keeps its former size in a field, so that predictions can be
// mapped back onto the image that the user has.

#include "stoker/schema.h"

namespace stoker {

constexpr const char* kOriginalSize = "size_before_shrinking";

/// The width and the height. Records that were not shrunk leave it out.
inline Field original_size_field() {
  return Field::array(kOriginalSize, DType::Int32, {2}).as_optional();
}

inline bool is_original_size(const Field& field) {
  return field.name == kOriginalSize && field == original_size_field();
}

}  // namespace stoker
