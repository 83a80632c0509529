#pragma once

#include <algorithm>
#include <cstdint>

#include "stoker/array.h"

namespace stoker {

/// Bytes in memory, for the libraries that read through callbacks.
struct MemoryFile {
  ByteSpan bytes;
  /// It may lie past the end.
  std::uint64_t position = 0;

  /// Returns the number of bytes that it has copied.
  std::size_t read(void* to, std::size_t wanted) {
    if (position >= bytes.size()) return 0;
    const std::size_t count = std::min<std::size_t>(wanted, bytes.size() - position);
    std::copy_n(&bytes[position], count, static_cast<std::uint8_t*>(to));
    position += count;
    return count;
  }
};

}  // namespace stoker
