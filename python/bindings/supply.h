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
/// block is used once, and each request is noted for Python to replace. Thread-safe.
class Supply {
 public:
  struct Block {
    void* data;
    std::size_t bytes;
  };
  /// What has happened since the last call of news().
  struct News {
    /// The sizes of the blocks to add.
    std::vector<std::size_t> wanted;
    /// The blocks that no batch refers to any more.
    std::vector<void*> released;
  };

  /// While none fits, as at the start, this gives ordinary memory.
  std::shared_ptr<void> allocate(std::size_t bytes) {
    if (bytes >= kSmall) {
      const std::lock_guard lock(mutex_);
      news_.wanted.push_back(std::bit_ceil(bytes));  // as PyTorch rounds pinned memory
      const auto block = std::ranges::find(stock_, std::bit_ceil(bytes), &Block::bytes);
      if (block != stock_.end()) {
        void* data = block->data;
        stock_.erase(block);
        return {data, [this](void* used) {
                  const std::lock_guard released(mutex_);
                  news_.released.push_back(used);
                }};
      }
    }
    return {::operator new(bytes), [](void* data) { ::operator delete(data); }};
  }

  void add(Block block) {
    const std::lock_guard lock(mutex_);
    stock_.push_back(block);
    if (stock_.size() <= kMostInStock) return;
    news_.released.push_back(stock_.front().data);  // of a size that is no longer asked for
    stock_.pop_front();
  }

  News news() {
    const std::lock_guard lock(mutex_);
    return std::exchange(news_, {});
  }

 private:
  /// Copying these into pinned memory costs less than a call into Python.
  static constexpr std::size_t kSmall = 16 << 10;
  static constexpr std::size_t kMostInStock = 64;
  std::mutex mutex_;
  std::deque<Block> stock_;
  News news_;
};

}  // namespace stoker::python
