#include "storage/fetched_file.h"

#include <algorithm>
#include <cstring>

#include "base/errors.h"
#include "base/scratch.h"

namespace stoker {
namespace {

constexpr std::uint64_t kRangeAlignment = 4096;

void hold(const std::shared_ptr<FetchedRange>& range, Holding* holding) {
  if (holding == nullptr) return;
  if (holding->holds.empty() || holding->holds.back() != range) holding->holds.push_back(range);
}

}  // namespace

FetchedFile::Range FetchedFile::Index::find(std::uint64_t offset) {
  Range on_its_way;
  for (auto it = entries.upper_bound(offset); it != entries.begin();) {
    const auto& [start, entry] = *--it;
    if (start + kLargeChunk <= offset) break;  // no range is longer
    if (entry.end <= offset) continue;
    Range range = entry.range.lock();
    if (!range) continue;
    if (!range->is_done) {
      if (!on_its_way || range->size < on_its_way->size) on_its_way = std::move(range);
    } else if (range->bytes) {
      return range;
    }
  }
  return on_its_way;
}

void FetchedFile::Index::add(const Range& range) {
  entries.emplace(range->offset, Entry{range->end(), range});
  if (entries.size() < size_to_sweep) return;
  std::erase_if(entries, [](const auto& entry) {
    const Range known = entry.second.range.lock();
    return !known || (known->is_done && !known->bytes);
  });
  size_to_sweep = 2 * entries.size() + 64;
}

FetchedFile::FetchedFile(std::shared_ptr<const RangeSource> source,
                         std::function<FetchPool&()> pool, std::shared_ptr<const ChunkCache> cache,
                         StorageOptions options)
    : source_(std::move(source)),
      pool_(std::move(pool)),
      cache_(std::move(cache)),
      options_(std::move(options)) {}

FetchedFile::Range FetchedFile::find(std::uint64_t offset) const {
  Index& index = *index_;
  const std::lock_guard lock(index.mutex);
  return index.find(offset);
}

std::vector<FetchedFile::Range> FetchedFile::ask_for(std::uint64_t begin, std::uint64_t end,
                                                     bool uses_cache,
                                                     const ReadContext& context) const {
  Holding* const holding = context.holding;
  uses_cache = uses_cache && cache_;
  // What the cache will not take is fetched just as it is needed.
  const bool in_chunks = uses_cache && cache_->may_have_room();
  const std::uint64_t chunk =
      end - begin <= (context.is_sparse ? kLargeChunk : kSmallChunk) ? kSmallChunk : kLargeChunk;
  const std::uint64_t longest = std::min(kLargeChunk, source_->largest_request());
  const auto new_range = [&](std::uint64_t at) {
    const std::uint64_t start = at - at % (in_chunks ? chunk : kRangeAlignment);
    const std::uint64_t stop =
        in_chunks ? start + chunk
                  : std::min(round_up(end, kRangeAlignment), start - start % longest + longest);
    return std::make_shared<FetchedRange>(start, std::min(stop, size()) - start, in_chunks);
  };

  Index& index = *index_;
  std::vector<Range> ranges;
  std::vector<Range> added;
  for (std::uint64_t at = begin; at < end;) {
    Range range = find(at);
    const std::size_t cached = !range && uses_cache ? cache_->prefetch(at, end - at) : 0;
    if (cached > 0) {
      at += cached;
      continue;
    }
    if (!range) {
      const std::lock_guard lock(index.mutex);
      range = index.find(at);  // another thread may have asked by now
      if (!range) index.add(range = added.emplace_back(new_range(at)));
    }
    hold(range, holding);
    at = range->end();
    ranges.push_back(std::move(range));
  }
  for (const Range& range : added) {
    if (holding != nullptr) holding->new_bytes += range->size;
    // A small range is often a page of the tree, which many records share.
    const bool is_small = range->size <= (in_chunks ? kSmallChunk : kRangeAlignment);
    if (holding == nullptr || is_small) keep_for_a_while(range, *source_);
  }
  submit(added);
  return ranges;
}

void FetchedFile::submit(const std::vector<Range>& ranges) const {
  for (std::size_t next = 0; next < ranges.size();) {
    const auto task = std::make_shared<FetchPool::Task>();
    std::vector<std::weak_ptr<FetchedRange>> joined;
    do {
      const Range& range = ranges[next++];
      joined.push_back(range);
      task->bytes += range->size;
      const std::lock_guard lock(range->mutex);
      range->task = task;
    } while (next < ranges.size() && ranges[next]->offset == ranges[next - 1]->end() &&
             task->bytes + ranges[next]->size <= source_->largest_request());
    task->run = [source = source_, cache = cache_, joined = std::move(joined)] {
      fetch_ranges(*source, cache.get(), joined);
    };
    pool_().submit(task);
  }
}

void FetchedFile::prefetch(std::uint64_t offset, std::uint64_t length,
                           const ReadContext& context) const {
  if (offset < size()) ask_for(offset, offset + std::min(length, size() - offset), true, context);
}

void FetchedFile::wait_for(FetchedRange& range, StorageWait& wait) const {
  if (!range.is_done) range.is_newly_awaited = true;
  while (!range.is_done) {
    std::unique_lock lock(range.mutex);
    if (const auto task = range.task.lock()) pool_().hurry(task);
    if (!range.is_done) wait_briefly(range.changed, lock);
    if (range.is_done) break;
    wait.note_failure(range.failure);
    lock.unlock();
    wait.check();
  }
  if (!range.error) return;
  try {
    std::rethrow_exception(range.error);
  } catch (const TransientFailure& failure) {
    // Its attempts began before this wait did, which has a time of its own.
    if (!wait.timeout() && wait.elapsed() > kRetryTime) throw;
    wait.note_failure(failure.what());
  }
}

void FetchedFile::read(std::uint64_t offset, std::span<std::uint8_t> out,
                       const ReadContext& context) const {
  if (offset > size() || out.size() > size() - offset)
    throw BadData(cat("the file is truncated at byte ", size(), "; copy it again"));
  if (context.second_fetch != nullptr)
    drop_copies(offset, offset + out.size(), *context.second_fetch);
  StorageWait wait(options_, StorageWait::Kind::Checking, context.record);
  std::vector<Range> asked;
  // A cache that loses a chunk as soon as it has it is passed by.
  for (int misses = 0; !out.empty();) {
    Range range = find(offset);
    // A small chunk in the cache may have what a large one is about to bring.
    std::size_t got = cache_ && !(range && range->is_done) ? cache_->read(offset, out) : 0;
    if (got > 0) {
      range = nullptr;
    } else if (!range) {
      asked = ask_for(offset, offset + out.size(), ++misses <= 2, context);
      if (!asked.empty() && asked.front()->offset <= offset) range = asked.front();
    }
    if (range) {
      std::optional<Timed> timed;
      if (context.waited != nullptr && !range->is_done) timed.emplace(*context.waited);
      wait_for(*range, wait);
    }
    if (range && range->bytes) {
      hold(range, context.holding);
      got = std::min<std::uint64_t>(out.size(), range->end() - offset);
      std::memcpy(out.data(), range->bytes.get() + (offset - range->offset), got);
    }
    if (got > 0) misses = 0;
    offset += got;
    out = out.subspan(got);
  }
  if (cache_ && ReadWatch::may_thread_warn()) {
    if (const auto warning = take_cache_warning()) ReadWatch::warn_on_thread(options_, *warning);
  }
}

void FetchedFile::drop_copies(std::uint64_t begin, std::uint64_t end,
                              SecondFetch& second_fetch) const {
  Index& index = *index_;
  for (std::uint64_t at = begin - begin % kSmallChunk; at < end; at += kSmallChunk) {
    if (!second_fetch.dropped.emplace(this, at).second) continue;
    if (cache_) cache_->drop(at);
    const std::lock_guard lock(index.mutex);
    std::erase_if(index.entries, [&](const auto& entry) {
      return entry.first < at + kSmallChunk && entry.second.end > at;
    });
  }
}

void FetchedFile::evict() const {
  Index* const index = index_.get_if_made();
  if (index == nullptr) return;
  stop_keeping(*source_);
  const std::lock_guard lock(index->mutex);
  index->entries.clear();
}

}  // namespace stoker
