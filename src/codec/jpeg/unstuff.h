#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.h"

namespace stoker {

struct Unstuffed {
  std::size_t read = 0;
  std::size_t written = 0;
};

/// Copies entropy-coded bytes without the zero after each 0xFF, up to a marker or the end. `to`
/// must have room for all of `from`, and what lies there past the written bytes is unspecified.
Unstuffed unstuff(ByteSpan from, std::uint8_t* to);

}  // namespace stoker
