#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "storage/chunk_cache.h"
#include "storage/fetch_pool.h"
#include "storage/range_source.h"

namespace stoker {

/// A range of a file that is on its way, or has come. It lives as long as someone holds it, and one
/// that nobody holds is not fetched.
struct FetchedRange {
  FetchedRange(std::uint64_t offset, std::size_t size, bool is_chunk)
      : offset(offset), size(size), is_chunk(is_chunk) {}
  std::uint64_t end() const { return offset + size; }

  struct Free {
    void operator()(std::uint8_t* memory) const;
    bool is_mapped;
  };
  using Memory = std::unique_ptr<std::uint8_t, Free>;

  const std::uint64_t offset;
  const std::size_t size;
  /// Whether it goes to the disk's cache, if that takes it.
  const bool is_chunk;

  /// The mutex guards the rest until it is done. After that, nothing changes.
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<bool> is_done = false;
  /// Set by a thread that begins to wait for it, whose timeout a long pause would use up.
  std::atomic<bool> is_newly_awaited = false;
  std::weak_ptr<FetchPool::Task> task;
  /// The cause of the latest attempt's failure.
  std::string failure;
  /// One that is done has its bytes, or an error, or else lies in the cache.
  Memory bytes;
  std::exception_ptr error;
};

/// Fetches neighbouring ranges in as few requests as it can, on the calling thread, and marks each
/// as done when it has come. It leaves out those that another process has put in the cache, or is
/// about to. `cache` may be null.
void fetch_ranges(const RangeSource& source, const ChunkCache* cache,
                  const std::vector<std::weak_ptr<FetchedRange>>& ranges) noexcept;

/// Holds a range until enough others have followed it, for those that have no other holder.
void keep_for_a_while(std::shared_ptr<FetchedRange> range, const RangeSource& source);
/// Lets go of all that were kept for a source.
void stop_keeping(const RangeSource& source);

}  // namespace stoker
