#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace stoker::python {

/// Hands the workers blocks that Python has allocated ahead, so that they never need the GIL. Each
/// block is used once. Python replaces it when its batch has gone, and does the same for a request
/// that found none, so the blocks come to number as many as are ever in use at once. Thread-safe.
class Supply {
 public:
  struct Block {
    void* data;
    std::size_t bytes;
  };

  /// While none fits, as at the start, this gives ordinary memory.
  std::shared_ptr<void> allocate(std::size_t bytes) {
    if (bytes < kSmall) return {::operator new(bytes), [](void* data) { ::operator delete(data); }};
    const std::size_t rounded = std::bit_ceil(bytes);  // as PyTorch rounds pinned memory
    void* const supplied = take_from_stock(rounded);
    return {supplied != nullptr ? supplied : ::operator new(bytes),
            [this, rounded, supplied](void* data) {
              if (supplied == nullptr) ::operator delete(data);
              const std::lock_guard lock(mutex_);
              if (supplied != nullptr) used_.push_back(data);
              wanted_.push_back(rounded);
            }};
  }

  void add(Block block) {
    const std::lock_guard lock(mutex_);
    stock_.push_back(block);
    if (stock_.size() <= kMostInStock) return;
    used_.push_back(stock_.front().data);  // of a size that is no longer asked for
    stock_.pop_front();
  }

  /// The blocks that no batch refers to any more.
  std::vector<void*> take_used() {
    const std::lock_guard lock(mutex_);
    return std::exchange(used_, {});
  }

  /// The sizes of the blocks to add.
  std::vector<std::size_t> take_wanted() {
    const std::lock_guard lock(mutex_);
    return std::exchange(wanted_, {});
  }

 private:
  void* take_from_stock(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto block = std::ranges::find(stock_, bytes, &Block::bytes);
    if (block == stock_.end()) return nullptr;
    void* data = block->data;
    stock_.erase(block);
    return data;
  }

  /// Copying these into pinned memory costs less than a call into Python.
  static constexpr std::size_t kSmall = 16 << 10;
  static constexpr std::size_t kMostInStock = 64;
  std::mutex mutex_;
  std::deque<Block> stock_;
  std::vector<void*> used_;
  std::vector<std::size_t> wanted_;
};

}  // namespace stoker::python
