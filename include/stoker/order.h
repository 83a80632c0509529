#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/dataset.h"
#include "stoker/ranks.h"

#pragma GCC visibility push(default)
namespace stoker {

struct LoaderOptions;

/// What to do with the samples that do not fill an epoch's last batch on every rank. All ranks get
/// the same number of batches in any case.
enum class Tail : std::uint8_t {
  Exact,  ///< deliver a short batch, which on several ranks may be empty
  Drop,   ///< leave them out
  Pad,    ///< fill the batch with samples from the start of the epoch
  /// As Exact, but a rank whose last batch would be empty takes a sample from the batch before it.
  /// That needs a batch size above 1, and more than one batch.
  Even,
};

/// A shuffle for slow storage. The dataset is cut into blocks of neighbouring records. Each lane
/// reads one block at a time in a random order, and the lanes take turns.
struct BlockOrder {
  /// The blocks of all lanes on all ranks together. The page cache has to hold a node's share.
  std::uint64_t window_bytes = std::uint64_t{1} << 30;
  /// A world size that divides this reads whole blocks.
  int lanes = 64;
  /// 0: what `window_bytes` gives.
  std::uint64_t block_records = 0;
};

/// Which samples make up an epoch, beyond each record once.
struct OrderOptions {
  /// Shuffles by blocks. It combines with none of the others here.
  std::optional<BlockOrder> blocks{};
  /// The records to visit, in this order unless shuffled. Empty: all.
  std::vector<std::size_t> indices{};
  /// One per record, or per entry of `indices`. Samples are then drawn with replacement.
  std::vector<double> weights{};
  /// Samples per epoch over all ranks. 0: as many as there are records or indices. A shuffle that
  /// runs out starts again in a new order.
  std::uint64_t samples = 0;
  /// Repeated augmentation: each sample comes this many times in a row, so that ranks share the
  /// copies. The epoch stays as long.
  int repeats = 1;
  /// Groups images into this many ranges of shape between 1:2 and 2:1, and makes each step of all
  /// ranks from one group. What is left of the groups comes last. 0: no groups.
  int aspect_buckets = 0;
};

/// Weights that make every label equally likely.
std::vector<double> class_balanced_weights(const Dataset& dataset);
/// Weights for Dataset::concat(datasets) that give each dataset its share of the samples.
std::vector<double> mixing_weights(const std::vector<Dataset>& datasets,
                                   const std::vector<double>& shares);

/// The indices that a Loader with the same options delivers, without reading a record. A cheap,
/// thread-safe handle. Plain and block orders take constant memory.
///
/// All ranks slice one order: once `start` samples are consumed, rank r of W takes the positions
/// start + r, start + r + W and so on.
class Order {
 public:
  /// Both throw UsageError for impossible options.
  Order(const Dataset& dataset, const LoaderOptions& options);
  /// For an order that needs to know nothing else of the records.
  Order(std::uint64_t records, const LoaderOptions& options);

  /// The batches left in an epoch of which all ranks together have had `start` samples.
  std::uint64_t batches(std::uint64_t start = 0) const;
  /// One of those, for this rank.
  std::vector<std::size_t> batch(std::uint64_t epoch, std::uint64_t number,
                                 std::uint64_t start = 0) const;

  class Impl;  ///< Not part of the API.

 private:
  std::shared_ptr<const Impl> impl_;
};

/// How far a Loader has delivered. It is the same on all ranks, so one of them saves it.
class Checkpoint {
 public:
  /// Throws DataError for anything but the JSON of this or an earlier release.
  static Checkpoint from_json(std::string_view json);
  std::string to_json() const;

  /// The epoch that goes on. After an epoch's last batch, that is the next one.
  std::uint64_t epoch() const { return epoch_; }
  /// The samples that all ranks together have had of that epoch.
  std::uint64_t position() const { return position_; }
  /// The batches delivered in all.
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
};

}  // namespace stoker
#pragma GCC visibility pop
