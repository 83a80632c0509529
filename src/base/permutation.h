#pragma once

#include <array>
#include <cstdint>

#include "stoker/random.h"

namespace stoker {

/// A random permutation of 0..size-1 that needs no memory: a Feistel network on the next power of
/// two, applied again until the result is in range.
class Permutation {
 public:
  Permutation(std::uint64_t size, Random random);
  std::uint64_t operator()(std::uint64_t position) const;

 private:
  std::uint64_t size_;
  int low_bits_;
  int high_bits_;
  std::array<std::uint64_t, 8> keys_{};
};

}  // namespace stoker
