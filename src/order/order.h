#pragma once

// The order of samples is a function, not a list: the seed, the epoch and a position give a record,
// by a permutation, a weighted draw or block order. All ranks evaluate the same function, and each
// takes every world_size-th position. A run's progress is therefore just a Cursor, which can be
// saved and then restored on any number of ranks. Only buckets need an epoch laid out,
// because a sample's place there depends on the samples before it.
//
// Batches that the caller lists are the exception to that slicing. They lie end to end among the
// positions, and each rank takes every world_size-th batch.

#include <deque>
#include <mutex>

#include "base/hash.h"
#include "order/block_order.h"
#include "order/buckets.h"
#include "order/given_batches.h"
#include "stoker/loader_options.h"
#include "stoker/random.h"

namespace stoker {

/// The epochs after this one are left for a loader to count on into.
constexpr std::uint64_t kLastEpoch = UINT64_MAX - UINT32_MAX;
/// No run has this many batches, so sums of such counts cannot overflow.
constexpr std::uint64_t kMaxBatches = std::uint64_t{1} << 62;

template <class T>
std::uint64_t hash_of(const std::vector<T>& values) {
  return hash({reinterpret_cast<const std::uint8_t*>(values.data()), values.size() * sizeof(T)});
}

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
  Impl(std::uint64_t records, const Dataset* dataset, LoaderOptions options);

  /// These do what a Loader's methods describe. After a UsageError the order is not to be used.
  void select_indices(const std::vector<std::size_t>& indices);
  void select_batches(const std::vector<std::vector<std::size_t>>& batches,
                      std::optional<Tail> tail);
  void reset_selection();
  /// Says so, on one rank, if some of the selected records can never come.
  std::optional<std::string> selection_warning() const;

  bool shuffled() const { return shuffled_; }
  /// Positions per epoch, without the padding at its end.
  std::uint64_t length() const { return length_; }
  /// A position past the end stands for one at the start.
  std::size_t index(std::uint64_t epoch, std::uint64_t position) const;
  /// A record to take the place of a damaged one, chosen by `bits`. It is of the same size bucket.
  std::size_t replacement(std::uint64_t epoch, std::size_t damaged, std::uint64_t bits) const;
  /// Null unless this rank reads whole segments of blocks.
  const Blocks* whole_blocks() const {
    return blocks_ && blocks_->lanes() % world_ == 0 ? &*blocks_ : nullptr;
  }
  /// The most copies of a repeated sample that come to this rank.
  std::uint64_t copies_in_a_row() const { return (repeats_ + world_ - 1) / world_; }
  bool by_blocks() const { return blocks_.has_value(); }
  /// Whether one rank reads many blocks, and all at once, so that it mixes as a full shuffle does.
  bool mixes_all_blocks() const {
    return blocks_ && world_ == 1 && blocks_->lanes() >= 32 &&
           blocks_->block_records() >= choices_ / blocks_->lanes();
  }

  std::uint64_t batches(std::uint64_t start) const;
  /// Of this rank's batch at the cursor.
  std::size_t batch_size(const Cursor& cursor) const;
  /// Of a full batch, or the mean of those that were given.
  std::size_t usual_batch_size() const {
    return given_ ? length_ / given_->count() : step_ / world_;
  }
  std::uint64_t position(const Cursor& cursor, std::size_t slot) const {
    if (given_) return given_->start_of(given_->before(cursor.position) + rank_) + slot;
    return cursor.position + rank_ + slot * world_;
  }
  /// Whether an epoch can go on from this position without cutting a step that must stay whole.
  bool can_start_at(std::uint64_t position) const;
  /// Moves on by batches. At an epoch's end, that is the next one's start.
  Cursor after(const Cursor& cursor, std::uint64_t batches = 1) const;

  /// Draws by these weights in place of the options'. A checkpoint that was taken with the
  /// options' own brings those back, so that its run keeps its order.
  void replace_weights(std::vector<double> weights);

  Checkpoint checkpoint(const Cursor& cursor, std::uint64_t iteration) const;
  /// Takes the checkpoint's seed and blocks, and returns whether that changes the order. Throws
  /// UsageError if the checkpoint does not fit the dataset, which `name` names.
  bool adopt(const Checkpoint& checkpoint, const std::string& name);
  /// Whether it has the selection that the rest of an adopted checkpoint's epoch needs.
  bool can_finish_epoch_of(const Checkpoint& checkpoint) const;
  /// Whether the checkpoint's run had been given indices or batches after it was made.
  static bool has_selection(const Checkpoint& checkpoint) { return checkpoint.selection_ != 0; }
  /// The seed of the samples' random steps.
  std::uint64_t seed() const { return seed_ ^ redrawn_; }
  /// Keeps the order, but gives the samples other random steps, which differ for each `round`.
  void redraw_steps(std::uint64_t round) { redrawn_ = Random{round}.bits(); }

 private:
  using Indices = std::shared_ptr<const NumberList>;
  using Sums = std::shared_ptr<const std::vector<double>>;
  /// The last few epochs of an order by buckets.
  struct RecentEpochs {
    std::mutex mutex;
    std::deque<std::pair<std::uint64_t, Buckets::Layout>> epochs;
  };

  /// What the options say of the things that a selection changes.
  struct Asked {
    bool shuffled;
    std::optional<Tail> tail;
    std::uint64_t samples;
    Indices indices;
  };

  /// Makes an epoch of these records, or of all if there are none, as the options say.
  void select(Indices indices);
  std::size_t record_of(std::uint64_t choice) const {
    return indices_->empty() ? choice : (*indices_)[choice];
  }
  void use_weights(std::vector<double> weights);
  void use_blocks(const BlockOrder& blocks, const Dataset* dataset);
  void use_buckets(const LoaderOptions& options, const Dataset* dataset);
  std::size_t drawn(std::uint64_t epoch, std::uint64_t position) const;
  std::size_t bucketed(std::uint64_t epoch, std::uint64_t position) const;
  /// Whether the last step of an epoch that goes on at `start` borrows from the step before it.
  bool last_step_borrows(std::uint64_t start) const;
  /// The position after some of the batches that are left from `start` on, but not all.
  std::uint64_t advanced(std::uint64_t start, std::uint64_t count) const;

  std::uint64_t seed_;
  std::uint64_t redrawn_ = 0;
  std::uint64_t rank_;
  std::uint64_t world_;
  /// The samples in one step of all ranks.
  std::uint64_t step_;
  std::uint64_t repeats_;
  std::uint64_t records_;
  Asked asked_;
  Sums weight_sums_;
  std::optional<Blocks> blocks_;
  std::shared_ptr<const Buckets> buckets_;
  /// Whether the buckets are those of `bucket_sizes`.
  bool by_size_;
  std::uint64_t dataset_hash_;
  /// Of the options alone, so that a checkpoint can be restored before its selection is made.
  /// Its operands are part of the checkpoint's format.
  std::uint64_t order_hash_ = 0;
  /// After replace_weights(), the sums and the hash of the weights that are not in use.
  Sums other_weight_sums_;
  std::uint64_t other_order_hash_ = 0;

  // These follow the selection.
  Indices indices_;
  std::shared_ptr<const GivenBatches> given_;
  /// 0 for the options' own.
  std::uint64_t selection_hash_ = 0;
  bool shuffled_ = false;
  Tail tail_ = Tail::Exact;
  /// The records, or the indices.
  std::uint64_t choices_ = 0;
  /// The samples drawn for an epoch, and its positions. Only size buckets have more of the latter.
  std::uint64_t draws_ = 0;
  std::uint64_t length_ = 0;
  Buckets::Steps bucket_steps_;
  std::shared_ptr<RecentEpochs> recent_;
};

/// "pack it with --shuffle and use block order"
std::string advice_of_block_order();

/// Returns the options whole, and leaves these without the indices and the weights, which may be
/// too large to copy.
LoaderOptions take_with_lists(LoaderOptions& options);

/// Whether the options ask for an order that is random.
bool shuffles(const LoaderOptions& options);

/// Refuses a block order that would be poorly mixed. Warns of one that would be slow, and of
/// records that never come.
void check_order(const Order::Impl& order, const Dataset& dataset, const LoaderOptions& options);

}  // namespace stoker
