#include "load/read_ahead.h"

#include <algorithm>

#include "load/dataset_impl.h"

namespace stoker {
namespace {

constexpr std::uint64_t kMaxRecords = 2048;
/// Leaf pages are asked for this many records before the records themselves.
constexpr std::uint64_t kLeafLead = 64;
/// The window opens this much faster than it is used, so that the first batch does not wait for it.
constexpr std::size_t kGrowth = 4;

}  // namespace

ReadAhead::ReadAhead(Dataset dataset, const Order& order, std::size_t limit_bytes)
    : dataset_(std::move(dataset)), order_(order), limit_bytes_(limit_bytes), sizes_(kMaxRecords) {}

std::size_t ReadAhead::index_at(std::uint64_t ticket) const {
  return order_.index(first_epoch_ + ticket / order_.length(), ticket % order_.length());
}

void ReadAhead::reset() {
  const std::lock_guard lock(mutex_);
  started_ = false;
}

void ReadAhead::advance(std::uint64_t epoch, std::uint64_t position, std::size_t count,
                        std::uint64_t end_epoch) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || limit_bytes_ == 0) return;
  if (!std::exchange(started_, true) || epoch < first_epoch_) {
    first_epoch_ = epoch;
    oldest_ = next_record_ = next_leaf_ = bytes_ = 0;
  }
  const std::uint64_t now = (epoch - first_epoch_) * order_.length() + position;
  for (; oldest_ < std::min(now, next_record_); ++oldest_) bytes_ -= sizes_[oldest_ % kMaxRecords];
  oldest_ = std::max(oldest_, now);
  next_record_ = std::max(next_record_, now);
  next_leaf_ = std::max(next_leaf_, now);

  // One epoch ahead covers every record.
  const std::uint64_t epochs_left = std::min<std::uint64_t>(end_epoch - epoch, 2);
  const std::uint64_t end = now - position + epochs_left * order_.length();
  const std::uint64_t stop = std::min({end, oldest_ + kMaxRecords, next_record_ + kGrowth * count});
  for (; next_record_ < stop && bytes_ < limit_bytes_; ++next_record_) {
    for (; next_leaf_ < std::min(end, next_record_ + kLeafLead); ++next_leaf_) {
      dataset_.impl().prefetch_leaf(index_at(next_leaf_));
    }
    const std::size_t size = dataset_.impl().prefetch_record(index_at(next_record_));
    bytes_ += sizes_[next_record_ % kMaxRecords] = std::max<std::uint32_t>(size, 4096);
  }
}

}  // namespace stoker
