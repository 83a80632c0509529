#pragma once

#include <deque>
#include <mutex>

#include "load/block_order.h"
#include "stoker/loader.h"

namespace stoker {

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
  /// The options with the checkpoint's seed and blocks. Throws UsageError if it does not fit.
  LoaderOptions restored(const Checkpoint& checkpoint, LoaderOptions options,
                         const std::string& name) const;

 private:
  using Indices = std::shared_ptr<const std::vector<std::size_t>>;

  void use_weights(const std::vector<double>& weights);
  void use_blocks(const BlockOrder& blocks, const Dataset* dataset);
  void use_buckets(int buckets, const Dataset* dataset);
  std::size_t drawn(std::uint64_t epoch, std::uint64_t position) const;
  Indices bucketed(std::uint64_t epoch) const;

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

  mutable std::mutex mutex_;
  mutable std::deque<std::pair<std::uint64_t, Indices>> recent_epochs_;
};

/// Warns of what would make a block order slow or poorly mixed.
void warn_of_blocks(const Dataset& dataset, const LoaderOptions& options);

}  // namespace stoker
