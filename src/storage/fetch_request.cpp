#include "storage/fetch_request.h"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "base/errors.h"

namespace stoker {
namespace {

/// A chunk that another process is fetching is waited for so long, and then fetched here too.
constexpr Duration kLongestWaitForOthers{2};
constexpr std::size_t kMostBytesKept = 96 << 20;

using Ranges = std::vector<std::shared_ptr<FetchedRange>>;

struct KeptRanges {
  struct Entry {
    const RangeSource* source;
    std::shared_ptr<FetchedRange> range;
    std::size_t bytes;
  };
  std::mutex mutex;
  std::deque<Entry> entries;
  std::size_t bytes = 0;
};

/// Large ranges are mapped, and some mappings are kept for the next ones. Many passing threads
/// allocate them, so malloc's arenas would keep more than twice the memory that is in use.
struct SpareMappings {
  static constexpr std::size_t kSmallestRange = kLargeChunk / 4;
  static constexpr std::size_t kMost = 32;
  std::mutex mutex;
  std::vector<std::uint8_t*> all;
};

FetchedRange::Memory allocate(std::size_t size) {
  if (size < SpareMappings::kSmallestRange || size > kLargeChunk)
    return {static_cast<std::uint8_t*>(::operator new(size)), {false}};
  auto& spare = of_this_process<SpareMappings>();
  if (const std::lock_guard lock(spare.mutex); !spare.all.empty()) {
    FetchedRange::Memory memory(spare.all.back(), {true});
    spare.all.pop_back();
    return memory;
  }
  void* mapped =
      ::mmap(nullptr, kLargeChunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::uint8_t*>(mapped), {true}};
}

void finish(FetchedRange& range, FetchedRange::Memory bytes, std::exception_ptr error = nullptr) {
  const std::lock_guard lock(range.mutex);
  range.bytes = std::move(bytes);
  range.error = std::move(error);
  range.is_done = true;
  range.changed.notify_all();
}

/// One request for a run of ranges, whose chunks it has claimed.
class Run final : public Receiver {
 public:
  Run(const RangeSource& source, const ChunkCache* cache, Ranges ranges)
      : source_(source), cache_(cache), ranges_(std::move(ranges)) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): claiming a chunk has opened the cache already.
  ~Run() override {
    for (const auto& range : left()) release(*range);
  }

  /// Returns when all ranges have come, or none of the rest is wanted.
  void fetch() {
    try {
      // An attempt goes on from the byte at which the one before it failed.
      with_retries({kRetryTime, [this] { check_wanted(); },
                    [this](const std::string& cause) { note_failure(cause); },
                    [this] { return is_newly_awaited(); }},
                   [this](const Attempt& attempt) {
                     if (left().empty()) return;
                     const std::uint64_t offset = left().front()->offset + filled_;
                     source_.fetch(offset, left().back()->end() - offset, *this, attempt);
                   });
    } catch (const Interrupted&) {
      return;
    }
  }

  std::span<std::uint8_t> room() override {
    if (left().empty()) return {};
    const std::size_t size = left().front()->size;
    if (!memory_ || capacity_ != size) {
      memory_ = allocate(size);
      capacity_ = size;
    }
    return {memory_.get() + filled_, size - filled_};
  }

  void filled(std::size_t bytes) override {
    filled_ += bytes;
    const std::shared_ptr<FetchedRange>& range = left().front();
    if (filled_ < range->size) return;
    const bool is_stored =
        range->is_chunk && cache_->store(range->offset, {memory_.get(), range->size});
    release(*range);
    finish(*range, is_stored ? nullptr : std::move(memory_));
    if (range->is_chunk && !is_stored) keep_for_a_while(range, source_);
    filled_ = 0;
    ++done_;
  }

 private:
  std::span<const std::shared_ptr<FetchedRange>> left() const {
    return std::span(ranges_).subspan(done_);
  }
  void release(const FetchedRange& range) const {
    if (range.is_chunk) cache_->release(range.offset);
  }
  void check_wanted() const {
    const auto has_other_holder = [](const auto& range) { return range.use_count() > 1; };
    if (std::ranges::none_of(left(), has_other_holder) && !left().empty())
      throw Interrupted("nobody holds the ranges any more");
  }
  bool is_newly_awaited() const {
    return std::ranges::any_of(
        left(), [](const auto& range) { return range->is_newly_awaited.exchange(false); });
  }
  void note_failure(const std::string& cause) const {
    for (const auto& range : left()) {
      const std::lock_guard lock(range->mutex);
      range->failure = cause;
    }
  }

  const RangeSource& source_;
  const ChunkCache* cache_;
  Ranges ranges_;
  std::size_t done_ = 0;
  FetchedRange::Memory memory_;
  std::size_t capacity_ = 0;
  std::size_t filled_ = 0;
};

struct NextRun {
  Ranges ranges;
  /// Whether any range is left to another process for now.
  bool waits_for_others = false;
};

/// Claims the first neighbours that this process has to fetch.
NextRun claim_run(const ChunkCache* cache, const std::vector<std::weak_ptr<FetchedRange>>& ranges,
                  bool defers_to_others) {
  NextRun next;
  for (const std::weak_ptr<FetchedRange>& known : ranges) {
    std::shared_ptr<FetchedRange> range = known.lock();
    if (!range || range->is_done) continue;
    if (!next.ranges.empty() && next.ranges.back()->end() != range->offset) break;
    if (range->is_chunk) {
      if (!cache->claim(range->offset) && defers_to_others) {
        next.waits_for_others = true;
        continue;
      }
      if (cache->has(range->offset, range->size)) {
        cache->release(range->offset);
        finish(*range, nullptr);
        continue;
      }
    }
    next.ranges.push_back(std::move(range));
  }
  return next;
}

}  // namespace

void FetchedRange::Free::operator()(std::uint8_t* memory) const {
  if (!is_mapped) return ::operator delete(memory);
  auto& spare = of_this_process<SpareMappings>();
  if (const std::lock_guard lock(spare.mutex); spare.all.size() < SpareMappings::kMost)
    return spare.all.push_back(memory);
  ::munmap(memory, kLargeChunk);
}

void fetch_ranges(const RangeSource& source, const ChunkCache* cache,
                  const std::vector<std::weak_ptr<FetchedRange>>& ranges) noexcept {
  try {
    const auto end_of_waiting = Clock::now() + kLongestWaitForOthers;
    for (;;) {
      NextRun next = claim_run(cache, ranges, Clock::now() < end_of_waiting);
      if (!next.ranges.empty()) {
        Run(source, cache, std::move(next.ranges)).fetch();
      } else if (next.waits_for_others) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      } else {
        return;
      }
    }
  } catch (...) {
    for (const std::weak_ptr<FetchedRange>& known : ranges) {
      const std::shared_ptr<FetchedRange> range = known.lock();
      if (range && !range->is_done) finish(*range, nullptr, std::current_exception());
    }
  }
}

void keep_for_a_while(std::shared_ptr<FetchedRange> range, const RangeSource& source) {
  // A chunk takes no memory unless the cache refuses it, and then it comes here a second time.
  const bool goes_to_disk = range->is_chunk && !(range->is_done && range->bytes);
  const std::size_t bytes = goes_to_disk ? 4096 : range->size;
  auto& kept = of_this_process<KeptRanges>();
  const std::lock_guard lock(kept.mutex);
  kept.entries.push_back({&source, std::move(range), bytes});
  kept.bytes += bytes;
  while (kept.bytes > kMostBytesKept) {
    kept.bytes -= kept.entries.front().bytes;
    kept.entries.pop_front();
  }
}

void stop_keeping(const RangeSource& source) {
  auto& kept = of_this_process<KeptRanges>();
  const std::lock_guard lock(kept.mutex);
  for (const KeptRanges::Entry& entry : kept.entries) {
    if (entry.source == &source) kept.bytes -= entry.bytes;
  }
  std::erase_if(kept.entries, [&](const auto& entry) { return entry.source == &source; });
}

}  // namespace stoker
