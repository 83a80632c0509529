#include "base/permutation.h"

#include <algorithm>
#include <bit>

namespace stoker {
namespace {

/// With fewer bits, the network favours some permutations.
constexpr int kMinBits = 8;

std::uint64_t mask(int bits) { return (std::uint64_t{1} << bits) - 1; }

}  // namespace

Permutation::Permutation(std::uint64_t size, Random random) : size_(size) {
  const int bits = std::max(static_cast<int>(std::bit_width(size - 1)), kMinBits);
  low_bits_ = bits / 2;
  high_bits_ = bits - low_bits_;
  for (std::uint64_t& key : keys_) key = random.bits();
}

std::uint64_t Permutation::operator()(std::uint64_t position) const {
  do {
    std::uint64_t low = position & mask(low_bits_);
    std::uint64_t high = position >> low_bits_;
    for (std::size_t round = 0; round < keys_.size(); round += 2) {
      low = (low + detail::mix(high ^ keys_[round])) & mask(low_bits_);
      high = (high + detail::mix(low ^ keys_[round + 1])) & mask(high_bits_);
    }
    position = high << low_bits_ | low;
  } while (position >= size_);
  return position;
}

}  // namespace stoker
