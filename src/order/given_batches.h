#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace stoker {

/// Where the batches that a caller has listed lie among an epoch's positions, one after another.
/// Batches and positions past the end stand for those at the start, as padding needs.
class GivenBatches {
 public:
  /// There must be a batch, and none may be empty.
  explicit GivenBatches(const std::vector<std::vector<std::size_t>>& batches) {
    for (const std::vector<std::size_t>& batch : batches)
      starts_.push_back(starts_.back() + batch.size());
  }

  std::uint64_t count() const { return starts_.size() - 1; }
  std::uint64_t start_of(std::uint64_t number) const {
    return number / count() * starts_.back() + starts_[number % count()];
  }
  std::uint64_t size_of(std::uint64_t number) const {
    return start_of(number + 1) - start_of(number);
  }
  /// The number of batches that start before this position, up to count().
  std::uint64_t before(std::uint64_t position) const {
    return std::lower_bound(starts_.begin(), starts_.end() - 1, position) - starts_.begin();
  }
  /// The start of each batch, and then the end of the last.
  const std::vector<std::uint64_t>& starts() const { return starts_; }

 private:
  std::vector<std::uint64_t> starts_{0};
};

}  // namespace stoker
