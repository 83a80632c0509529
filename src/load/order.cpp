#include "load/order.h"

#include <algorithm>
#include <bit>

#include "base/random.h"
#include "base/scratch.h"

namespace stoker {
namespace {

/// Keeps the order's random stream apart from those of the steps.
constexpr std::uint64_t kOrderStream = 0x6F72646572;
/// With fewer bits, the network favours some permutations.
constexpr int kMinBits = 8;

std::uint64_t mask(int bits) { return (std::uint64_t{1} << bits) - 1; }

}  // namespace

Permutation::Permutation(std::uint64_t size, std::uint64_t seed, std::uint64_t epoch)
    : size_(size) {
  const int bits = std::max(static_cast<int>(std::bit_width(size - 1)), kMinBits);
  low_bits_ = bits / 2;
  high_bits_ = bits - low_bits_;
  Random random{seed, epoch, kOrderStream};
  for (std::uint64_t& key : keys_) key = random.bits();
}

std::uint64_t Permutation::operator()(std::uint64_t position) const {
  do {
    std::uint64_t low = position & mask(low_bits_);
    std::uint64_t high = position >> low_bits_;
    for (std::size_t round = 0; round < keys_.size(); round += 2) {
      low = (low + mix(high ^ keys_[round])) & mask(low_bits_);
      high = (high + mix(low ^ keys_[round + 1])) & mask(high_bits_);
    }
    position = high << low_bits_ | low;
  } while (position >= size_);
  return position;
}

Order::Order(std::uint64_t records, const LoaderOptions& options)
    : records_(records),
      batch_size_(options.batch_size),
      length_(records),
      seed_(options.seed),
      shuffle_(options.shuffle) {
  if (batch_size_ == 0 || batch_size_ > std::uint64_t{1} << 31) {
    throw UsageError("batch_size must be from 1 to 2,147,483,648");
  }
  if (options.tail == Tail::Drop) length_ = records / batch_size_ * batch_size_;
  if (options.tail == Tail::Pad) length_ = round_up(records, batch_size_);
}

std::uint64_t Order::batches() const { return divide_up(length_, batch_size_); }

std::size_t Order::index(std::uint64_t epoch, std::uint64_t position) const {
  position %= records_;
  return shuffle_ ? Permutation(records_, seed_, epoch)(position) : position;
}

}  // namespace stoker
