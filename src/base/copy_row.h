#pragma once

// The rows of a small image are so short that a call of memcpy costs more than the copy.

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace stoker {

/// The two must not overlap.
inline void copy_row(const std::uint8_t* from, std::size_t count, std::uint8_t* to) {
  if (count < 16 || count > 32) {
    std::memcpy(to, from, count);
  } else {
    std::memcpy(to, from, 16);
    std::memcpy(to + count - 16, from + count - 16, 16);
  }
}

inline void copy_row_reversed(const std::uint8_t* from, std::size_t count, std::uint8_t* to) {
  if (count < 8 || count > 128) {
    std::reverse_copy(from, from + count, to);
    return;
  }
  const auto copy_eight = [&](std::size_t at) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, from + count - 8 - at, 8);
    eight = __builtin_bswap64(eight);
    std::memcpy(to + at, &eight, 8);
  };
  if (count < 24 || count > 32) {
    for (std::size_t at = 0; at + 8 < count; at += 8) copy_eight(at);
  } else {
    copy_eight(0);
    copy_eight(8);
    copy_eight(16);
  }
  copy_eight(count - 8);
}

}  // namespace stoker
