#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/dataset.h"
#include "stoker/ranks.h"
#include "stoker/size.h"

#pragma GCC visibility push(default)
namespace stoker {

struct LoaderOptions;

/// What to do with the samples that do not fill an epoch's last batch on every rank. All ranks get
/// the same number of batches in any case.
enum class Tail : std::uint8_t {
  Exact,  ///< Delivers a short batch, which on several ranks may be empty.
  Drop,   ///< Leaves those samples out.
  Pad,    ///< Fills the batch with samples from the start of the epoch.
  /// Acts as Exact, but a rank whose last batch would be empty takes a sample from the batch before
  /// it. That needs a batch size above 1, and more than one batch.
  Even,
  /// Gives all ranks short batches of one size, as torch's DistributedSampler does. Fewer samples
  /// than there are ranks come a second time.
  Equal,
};

/// A list that may be left out. That differs from giving an empty one, which a loader refuses.
template <class T>
class OptionalList : public std::vector<T> {
 public:
  OptionalList() = default;
  OptionalList(std::vector<T> values) : std::vector<T>(std::move(values)), is_given_(true) {}
  OptionalList(std::initializer_list<T> values) : std::vector<T>(values), is_given_(true) {}

  bool is_given() const { return is_given_; }

 private:
  bool is_given_ = false;
};

/// A shuffle for slow storage. The dataset is cut into blocks of neighbouring records. Each lane
/// reads one block at a time in a random order, and the lanes take turns.
struct BlockOrder {
  /// The blocks that all lanes on all ranks are reading at one time take this many bytes together.
  /// The page cache has to hold a node's share of them.
  std::uint64_t window_bytes = std::uint64_t{1} << 30;
  /// If the world size divides the number of lanes, each rank reads whole blocks.
  int lanes = 64;
  /// A block holds this many records. With 0, the number follows from `window_bytes`.
  std::uint64_t block_records = 0;
  /// Records that are sorted by class give batches of few classes, and are refused without this.
  bool allow_sorted = false;
};

/// Chooses the samples that make up an epoch. By default, each record comes once.
struct OrderOptions {
  /// If set, the records are shuffled by blocks. It cannot be combined with the other options here.
  std::optional<BlockOrder> blocks{};
  /// Lists the records to visit, in this order unless they are shuffled. By default all are.
  OptionalList<std::size_t> indices{};
  /// If there are weights, samples are drawn with replacement in proportion to them. There must be
  /// one per record, or one per entry of `indices`.
  OptionalList<double> weights{};
  /// An epoch has this many samples over all ranks. With 0, it has as many as there are records or
  /// indices. A shuffle that runs out starts again in a new order.
  std::uint64_t samples = 0;
  /// For repeated augmentation, each sample comes this many times in a row, so that the ranks share
  /// the copies. The epoch's length does not change.
  int repeats = 1;
  /// Groups images into this many ranges of aspect ratio between 1:2 and 2:1, and makes each step
  /// of all ranks from one group. What is left of the groups comes last. 0 turns grouping off.
  int aspect_buckets = 0;
  /// If there are sizes, each record belongs to the one whose aspect ratio is nearest to that of
  /// its upright image. Of several with one ratio, it takes the largest that needs no enlarging, or
  /// else the smallest. Each step of all ranks holds records of one size only. What is left of
  /// each comes last as a step of its own, which the tail leaves short, drops, or fills from the
  /// same bucket. Of the other options here it takes only `indices`, and the tail cannot be Even.
  std::vector<Size> bucket_sizes{};
};

/// Returns weights for OrderOptions::weights that make every label equally likely. A record without
/// a label gets 0.
std::vector<double> class_balanced_weights(const Dataset& dataset);
/// Returns each record's repeat factor, as for LVIS. A class that is in a share f of the records
/// has the factor max(1, sqrt(threshold / f)), and a record has the largest of its classes'. The
/// factors are meant as weights, with their sum as OrderOptions::samples. With boxes it reads every
/// record.
std::vector<double> repeat_factor_weights(const Dataset& dataset, double threshold = 0.001);
/// Returns weights for Dataset::concat(datasets) that give each dataset its share of the samples.
std::vector<double> mixing_weights(const std::vector<Dataset>& datasets,
                                   const std::vector<double>& shares);

/// Gives the indices that a Loader with the same options delivers, without reading a record. It is
/// a cheap, thread-safe handle. Plain and block orders take constant memory. Without a seed, it
/// uses 0.
///
/// All ranks slice one order: once `start` samples are consumed, rank r of W takes the positions
/// start + r, start + r + W and so on.
class Order {
 public:
  /// Both constructors throw UsageError for impossible options.
  Order(const Dataset& dataset, const LoaderOptions& options);
  /// Makes an order that needs to know nothing of the records but their number.
  Order(std::uint64_t records, const LoaderOptions& options);

  /// Counts the batches left in an epoch of which all ranks together have had `start` samples.
  /// With bucket sizes, it throws UsageError unless `start` is a whole number of steps.
  std::uint64_t batches(std::uint64_t start = 0) const;
  /// Returns this rank's indices for one of those batches. `number` counts them from 0.
  std::vector<std::size_t> batch(std::uint64_t epoch, std::uint64_t number,
                                 std::uint64_t start = 0) const;

  class Impl;  ///< This is not part of the API.

 private:
  std::shared_ptr<const Impl> impl_;
};

/// How far a Loader has delivered. It is the same on all ranks, so one of them saves it.
class Checkpoint {
 public:
  /// Throws DataError for anything but the JSON of this or an earlier release.
  static Checkpoint from_json(std::string_view json);
  std::string to_json() const;

  /// Returns the epoch in which loading goes on. After an epoch's last batch, that is the next one.
  std::uint64_t epoch() const { return epoch_; }
  /// Returns how many samples of that epoch all ranks together have had. With bucket sizes, a short
  /// step counts as a full one.
  std::uint64_t position() const { return position_; }
  /// Returns how many batches were delivered over all epochs.
  std::uint64_t iteration() const { return iteration_; }

  bool operator==(const Checkpoint&) const = default;

 private:
  friend class Order::Impl;
  std::uint64_t epoch_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t iteration_ = 0;
  std::uint64_t seed_ = 0;
  std::uint64_t dataset_ = 0;
  std::uint64_t order_ = 0;
  std::uint64_t lanes_ = 0;
  std::uint64_t block_records_ = 0;
  std::uint64_t bucket_samples_ = 0;
  std::uint64_t selection_ = 0;
};

}  // namespace stoker
#pragma GCC visibility pop
