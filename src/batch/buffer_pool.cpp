#include "batch/buffer_pool.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <mutex>
#include <new>
#include <numeric>

#include "base/array_rows.h"
#include "base/scratch.h"

namespace stoker {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr std::size_t kSmall = 64 << 10;
constexpr std::size_t kLarge = 64 << 20;
/// In requests. That is several batches, even of those with masks, which have the most tensors.
constexpr std::uint64_t kPatience = 48;

struct Free {
  void operator()(void* memory) const { ::operator delete(memory, kAlignment); }
};
using Memory = std::unique_ptr<void, Free>;

/// Huge pages spare a large block most of its page faults. The kernel may pass over the advice.
void* new_block(std::size_t bytes) {
  constexpr std::size_t kHugePage = 2 << 20;
  void* memory = ::operator new(bytes, kAlignment);
  void* inner = memory;
  if (bytes >= 4 * kHugePage && std::align(kHugePage, kHugePage, inner, bytes) != nullptr)
    madvise(inner, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return memory;
}

class Pool {
 public:
  Pool(std::size_t spare, std::size_t most_bytes) : spare_(spare), most_bytes_(most_bytes) {
    blocks_.reserve(spare + 1);
  }

  /// A block of `bytes` or somewhat more, whose size goes back into `bytes`.
  void* take(std::size_t& bytes) {
    // Masks are the largest tensors, and their size varies the most from batch to batch.
    const std::size_t most = bytes * (bytes > kLarge ? 4 : 2);
    const std::lock_guard lock(mutex_);
    for (std::size_t i = blocks_.size(); i-- > 0;) {  // the newest is the likeliest to be cached
      if (blocks_[i].bytes < bytes || blocks_[i].bytes > most) continue;
      bytes = blocks_[i].bytes;
      void* memory = blocks_[i].memory.release();
      blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(i));
      return memory;
    }
    bytes = round_up(bytes, std::bit_floor(bytes) / 4);
    return new_block(bytes);
  }

  /// Counts a request, and frees the large blocks that many requests have had no use for.
  void age() {
    const std::lock_guard lock(mutex_);
    ++requests_;
    std::erase_if(blocks_, [&](const Block& block) {
      return block.bytes > kLarge && requests_ - block.spare_since > kPatience;
    });
  }

  void give_back(void* memory, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    blocks_.push_back({Memory(memory), bytes, requests_});
    const auto add = [](std::size_t sum, const Block& block) { return sum + block.bytes; };
    std::size_t kept = std::accumulate(blocks_.begin(), blocks_.end(), std::size_t{0}, add);
    while (blocks_.size() > spare_ || (kept > most_bytes_ && blocks_.size() > 1)) {
      kept -= blocks_.front().bytes;
      blocks_.erase(blocks_.begin());
    }
  }

 private:
  struct Block {
    Memory memory;
    std::size_t bytes;
    std::uint64_t spare_since;
  };
  std::size_t spare_;
  std::size_t most_bytes_;
  std::uint64_t requests_ = 0;
  std::mutex mutex_;
  std::vector<Block> blocks_;
};

}  // namespace

Allocator recycling_allocator() { return recycling_allocator(1024, std::size_t{512} << 20); }

Allocator recycling_allocator(std::size_t spare, std::size_t most_bytes) {
  return [pool = std::make_shared<Pool>(spare, most_bytes)](
             std::size_t bytes) -> std::shared_ptr<void> {
    pool->age();
    if (bytes < kSmall) return Memory(::operator new(bytes, kAlignment));
    void* memory = pool->take(bytes);
    return {memory, [pool, bytes](void* block) { pool->give_back(block, bytes); }};
  };
}

std::size_t Tensor::size() const {
  if (!data) return 0;
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies<>());
}

Tensor allocate_tensor(const Allocator& allocator, DType dtype, Shape shape) {
  Tensor tensor{dtype, std::move(shape)};
  tensor.strides = row_major_strides(tensor.shape);
  const auto elements = std::accumulate(tensor.shape.begin(), tensor.shape.end(), std::size_t{1},
                                        std::multiplies<>());
  tensor.data = allocator(std::max<std::size_t>(elements, 1) * size_of(dtype));
  if (!tensor.data) throw std::bad_alloc();
  return tensor;
}

}  // namespace stoker
