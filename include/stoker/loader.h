#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <vector>

#include "stoker/batch.h"
#include "stoker/dataset.h"
#include "stoker/loader_options.h"
#include "stoker/order.h"
#include "stoker/pipeline.h"

#pragma GCC visibility push(default)
namespace stoker {

/// What a loader has done so far. The workers' figures include what they have made ahead.
struct LoaderStats {
  /// These count the batches and the samples that the caller has received.
  std::uint64_t batches = 0;
  std::uint64_t samples = 0;
  /// The caller has spent `wait_seconds` inside next(), and `step_seconds` between its calls. Time
  /// for which next() holds the caller back, because the GPU is behind, counts as the step's.
  double wait_seconds = 0;
  double step_seconds = 0;
  /// On average, this many batches were ready when the caller asked for one.
  double queue_depth = 0;
  /// These are the times of all workers, added up. Augmenting includes the resample. Copying covers
  /// converting to floats, padding, mixing and collating.
  double read_seconds = 0;
  double decode_seconds = 0;
  double augment_seconds = 0;
  double copy_seconds = 0;
  /// For this part of `read_seconds`, the workers waited for bytes from a URL or a slow mount.
  double fetch_wait_seconds = 0;
  std::uint64_t bytes_read = 0;
  /// This many worker threads are allowed to work at present.
  int active_workers = 0;
  /// Lists the indices of the damaged records that were skipped, in rising order.
  std::vector<std::size_t> skipped{};
};

/// The iterator of a range-for loop over any loader.
template <class Item>
class BatchIterator {
 public:
  using value_type = Item;
  using difference_type = std::ptrdiff_t;

  /// Takes its items from `next`, until that gives none.
  explicit BatchIterator(std::function<std::optional<Item>()> next)
      : next_(std::move(next)), item_(next_()) {}
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): as for any iterator, not at the end
  Item& operator*() const { return *item_; }
  Item* operator->() const { return &**this; }
  BatchIterator& operator++() {
    item_.reset();  // first, so that its memory can be reused
    item_ = next_();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !item_; }

 private:
  std::function<std::optional<Item>()> next_;
  mutable std::optional<Item> item_;
};

namespace detail {
class Loop;
}

/// Delivers a dataset as batches, in order, from a pool of threads that works ahead, also across
/// epochs. The batches depend on the seed and the epoch, never on the number of workers.
///
/// Each range-for loop is the next epoch, also after a `break`, and has its own place. A loop that
/// takes only one batch is a peek, and uses up nothing. A Loader is
/// thread-safe, but cannot be used in a forked child. It may be destroyed at any point.
class Loader {
 public:
  /// Starts the workers. Without an allocator, batches come from a pool that recycles them.
  /// Throws UsageError for impossible options.
  Loader(const Dataset& dataset, const Pipeline& pipeline, LoaderOptions options = {},
         Allocator allocator = {});
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  /// Begins the next epoch and waits for its first batch.
  BatchIterator<Batch> begin();
  std::default_sentinel_t end() const { return {}; }

  /// Waits for the next batch of a loop that the loader holds, which threads may share. At the
  /// epoch's end it returns nothing, once to each thread, and such a thread's next call begins the
  /// next epoch. If a sample of the batch failed, its error is thrown here, with the record's key,
  /// and the next call goes on with the next batch.
  std::optional<Batch> next();

  /// Returns the number of batches in an epoch or, if LoaderOptions::iterations is set, the number
  /// from its start to its maximum. It follows set_indices() and set_batches() at once.
  std::size_t size() const;
  /// Returns the epoch that was last begun, set or restored. At first that is 0.
  std::uint64_t epoch() const;
  /// Abandons the epoch in progress and makes the next loop this one. Just after restoring a
  /// checkpoint of this epoch, it keeps that place. Throws UsageError above 2^64 - 2^32.
  void set_epoch(std::uint64_t epoch);

  /// Makes every batch from the next one on with this pipeline, also in a running loop. The batches
  /// are those of a loader that always had it, so those made ahead are made again. A checkpoint
  /// does not hold the pipeline. Throws UsageError, and changes nothing, if it does not fit the
  /// dataset, or if it would make other samples by EachBox or Tiles.
  void set_pipeline(const Pipeline& pipeline);
  /// Makes the loops from the next one on visit these records, as OrderOptions::indices does. A
  /// loop that is running keeps its own. Every rank must be given the same list. Throws UsageError
  /// if it is empty or names no record, or if the loader has weights, blocks or iterations.
  void set_indices(const std::vector<std::size_t>& indices);
  /// Makes the loops from the next one on deliver these batches in this order, in place of those
  /// that the batch size, the shuffle and the indices give. Every rank must be given the same list,
  /// and takes whole batches from it in turn.
  ///
  /// Where the ranks do not divide the batches, `tail` gives some ranks an empty batch (Exact),
  /// drops the last batches or repeats the first. If neither it nor LoaderOptions::tail is set, it
  /// is Pad. Throws UsageError for an empty batch, for Tail::Even, and if the loader has iterations
  /// or any order option but indices.
  void set_batches(const std::vector<std::vector<std::size_t>>& batches,
                   std::optional<Tail> tail = {});
  /// Undoes set_indices() and set_batches(), from the next loop on.
  void reset_selection();

  /// Returns the place of the open loop, or else where the last one stopped. It counts the batches
  /// that were delivered, not those made ahead. A batch that failed counts once the caller asks for
  /// the next. Throws UsageError if two loops are open.
  Checkpoint checkpoint() const;
  /// Makes the next loop go on from the checkpoint, with its seed and its blocks. The batch size
  /// and the world size may differ. Throws UsageError if it is of another dataset or order.
  ///
  /// If the run had set indices or batches, a loop throws UsageError until some are set or reset,
  /// before or after this call. In the middle of an epoch they must be those of that epoch.
  void restore(const Checkpoint& checkpoint);

  const Dataset& dataset() const;
  /// Returns the number of worker threads, which is 0 if the caller's thread does the work.
  int workers() const;
  LoaderStats stats() const;

 private:
  friend class detail::Loop;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace stoker
#pragma GCC visibility pop
