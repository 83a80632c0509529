#pragma once

// Where the kernel does not read ahead, Stoker's own threads do. prefetch() notes a range and hands
// a request to the storage's pool. read() copies from a range that has come, or from the disk's
// cache, and otherwise waits, in a way that can be interrupted. No lock is held while it does.
//
// A range stays in memory as long as someone holds it. A loader's read-ahead holds those of its
// window, through Holding. All others are held until some 100 MB of newer ones have followed.

#include <map>
#include <set>

#include "base/errors.h"
#include "storage/fetch_request.h"
#include "storage/read_watch.h"
#include "storage/storage.h"

namespace stoker {

/// Keeps ranges in memory.
using Holds = std::vector<std::shared_ptr<const FetchedRange>>;

/// The ranges that some reads have asked for or used.
struct Holding {
  Holds holds;
  /// The size of those that nobody had asked for before.
  std::size_t new_bytes = 0;
};

/// Notes the copies that some reads have dropped, so that each is dropped only once.
struct SecondFetch {
  std::set<std::pair<const void*, std::uint64_t>> dropped;
};

/// Runs `work(context)`, which reads from storage at this distance. If it finds damage in what may
/// be a copy, it runs once more on bytes that are fetched anew.
template <class Work>
decltype(auto) with_second_fetch(Distance distance, ReadContext context, const Work& work) {
  if (distance != Distance::Remote) return work(context);
  try {
    return work(context);
  } catch (const BadData&) {
    SecondFetch anew;
    context.second_fetch = &anew;
    return work(context);
  }
}

/// The threads of one storage.
template <std::size_t MostThreads>
struct PoolOf {
  std::shared_ptr<FetchPool> pool = std::make_shared<FetchPool>(MostThreads);
};

/// Thread-safe. Its stamp never changes, so a source that can change must fail instead.
class FetchedFile final : public RandomAccessFile {
 public:
  /// `pool` gives that of the calling process. `cache` may be null.
  FetchedFile(std::shared_ptr<const RangeSource> source, std::function<FetchPool&()> pool,
              std::shared_ptr<const ChunkCache> cache, StorageOptions options);
  FetchedFile(const FetchedFile&) = delete;
  FetchedFile& operator=(const FetchedFile&) = delete;
  ~FetchedFile() override { FetchedFile::evict(); }

  std::uint64_t size() const override { return source_->size(); }
  void read(std::uint64_t offset, std::span<std::uint8_t> out,
            const ReadContext& context) const override;
  void prefetch(std::uint64_t offset, std::uint64_t length,
                const ReadContext& context) const override;
  Stamp stamp() const override { return {}; }
  /// Drops what is in memory, and leaves the disk's cache as it is.
  void evict() const override;
  Distance distance() const override { return Distance::Remote; }
  std::uint64_t cache_limit() const override { return cache_ ? cache_->limit() : 0; }

 private:
  using Range = std::shared_ptr<FetchedRange>;
  /// The ranges that are in memory or on their way, by their starts. They may overlap.
  struct Index {
    struct Entry {
      std::uint64_t end;
      std::weak_ptr<FetchedRange> range;
    };
    /// Needs the mutex. Returns the range that will have the byte soonest, or null.
    Range find(std::uint64_t offset);
    void add(const Range& range);

    std::mutex mutex;
    std::multimap<std::uint64_t, Entry> entries;
    std::size_t size_to_sweep = 1024;
  };

  Range find(std::uint64_t offset) const;
  /// Sees to it that all from `begin` to `end` is at hand or on its way, and returns those of its
  /// ranges that are not in the cache.
  std::vector<Range> ask_for(std::uint64_t begin, std::uint64_t end, bool uses_cache,
                             const ReadContext& context) const;
  void submit(const std::vector<Range>& ranges) const;
  /// Returns when the range is done. Throws its error, unless that calls for asking again.
  void wait_for(FetchedRange& range, StorageWait& wait) const;
  void drop_copies(std::uint64_t begin, std::uint64_t end, SecondFetch& second_fetch) const;

  const std::shared_ptr<const RangeSource> source_;
  const std::function<FetchPool&()> pool_;
  const std::shared_ptr<const ChunkCache> cache_;
  const StorageOptions options_;
  PerProcess<Index> index_;
};

}  // namespace stoker
