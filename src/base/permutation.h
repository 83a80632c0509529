#pragma once

// A shuffle in which any position can be looked up by itself, so that an epoch's order needs no
// table and a run can resume anywhere. A position is split into its high and its low bits. Each
// round adds a keyed hash of one half to the other; that can be undone whatever the hash is, so the
// rounds permute all numbers of that many bits. A result that is too large goes through the rounds
// again. This must end, since the cycle that it follows leads back to the position itself.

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
