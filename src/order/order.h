#pragma once

// The order of samples is a function, not a list: the seed, the epoch and a position give a record,
// by a permutation, a weighted draw or block order. All ranks evaluate the same function, and each
// takes every world_size-th position. A run's progress is therefore just a Cursor, which can be
// saved and then restored on any number of ranks. Only aspect buckets need an epoch laid out whole,
// because a sample's place there depends on the samples before it.

#include <deque>
#include <mutex>

#include "order/block_order.h"
#include "stoker/loader_options.h"

namespace stoker {

/// The epochs after this one are left for a loader to count on into.
constexpr std::uint64_t kLastEpoch = UINT64_MAX - UINT32_MAX;
/// No run has this many batches, so sums of such counts cannot overflow.
constexpr std::uint64_t kMaxBatches = std::uint64_t{1} << 62;

/// A point between two steps of all ranks.
struct Cursor {
  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
  auto operator<=>(const Cursor&) const = default;
};

/// Which record stands at each position of each epoch, and which positions are this rank's.
class Order::Impl {
 public:
  /// `dataset` may be null.
  Impl(std::uint64_t records, const Dataset* dataset, const LoaderOptions& options);

  bool shuffled() const { return shuffled_; }
  /// Positions per epoch, without padding.
  std::uint64_t length() const { return length_; }
  /// A position past the end stands for one at the start.
  std::size_t index(std::uint64_t epoch, std::uint64_t position) const;
  /// Null unless this rank reads whole pieces of blocks.
  const Blocks* whole_blocks() const {
    return blocks_ && blocks_->lanes() % world_ == 0 ? &*blocks_ : nullptr;
  }
  /// The most copies of a repeated sample that come to this rank.
  std::uint64_t copies_in_a_row() const { return (repeats_ + world_ - 1) / world_; }
  bool by_blocks() const { return blocks_.has_value(); }

  std::uint64_t batches(std::uint64_t start) const;
  /// Of this rank's batch at the cursor.
  std::size_t batch_size(const Cursor& cursor) const;
  std::uint64_t position(const Cursor& cursor, std::size_t slot) const {
    return cursor.position + rank_ + slot * world_;
  }
  /// Moves on by batches. At an epoch's end, that is the next one's start.
  Cursor after(const Cursor& cursor, std::uint64_t batches = 1) const;

  Checkpoint checkpoint(const Cursor& cursor, std::uint64_t iteration) const;
  /// Takes the checkpoint's seed and blocks, and returns whether that changes the order. Throws
  /// UsageError if the checkpoint does not fit the dataset, which `name` names.
  bool adopt(const Checkpoint& checkpoint, const std::string& name);
  std::uint64_t seed() const { return seed_; }

 private:
  using Indices = std::shared_ptr<const std::vector<std::size_t>>;
  /// The last few epochs of an order by buckets, which has to be laid out whole.
  struct RecentEpochs {
    std::mutex mutex;
    std::deque<std::pair<std::uint64_t, Indices>> epochs;
  };

  void use_weights(const std::vector<double>& weights);
  void use_blocks(const BlockOrder& blocks, const Dataset* dataset);
  void use_buckets(int buckets, const Dataset* dataset);
  std::size_t drawn(std::uint64_t epoch, std::uint64_t position) const;
  Indices bucketed(std::uint64_t epoch) const;
  /// Whether the last step of an epoch that goes on at `start` borrows from the step before it.
  bool last_step_borrows(std::uint64_t start) const;
  /// The position after some of the batches that are left from `start` on, but not all.
  std::uint64_t advanced(std::uint64_t start, std::uint64_t count) const;

  std::uint64_t seed_;
  bool shuffled_;
  std::uint64_t rank_;
  std::uint64_t world_;
  /// The samples in one step of all ranks.
  std::uint64_t step_;
  Tail tail_;
  std::uint64_t repeats_;
  std::vector<std::size_t> indices_;
  /// The records, or the indices.
  std::uint64_t choices_;
  std::uint64_t length_;
  std::vector<double> weight_sums_;
  std::optional<Blocks> blocks_;
  std::vector<std::uint8_t> bucket_of_;
  std::uint64_t dataset_hash_ = 0;
  std::uint64_t order_hash_ = 0;

  std::shared_ptr<RecentEpochs> recent_ = std::make_shared<RecentEpochs>();
};

/// Warns of what would make a block order slow or poorly mixed.
void warn_of_blocks(const Dataset& dataset, const LoaderOptions& options);

}  // namespace stoker
