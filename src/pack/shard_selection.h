#pragma once

#include "base/permutation.h"
#include "pack/pack_task.h"
#include "sources/companions.h"
#include "sources/sequence_source.h"

namespace stoker {

/// The items of a source that one shard takes, and their places in the finished dataset.
class ShardSelection {
 public:
  explicit ShardSelection(std::unique_ptr<Source> source);

  Source& source() const { return source_; }
  const Schema& schema() const { return items_.schema(); }
  /// The items that it takes; 0 if unknown.
  std::size_t size() const { return end_ == UINT64_MAX ? 0 : end_ - begin_; }
  /// Whether the source itself gives only the shard's sequences, in their final order.
  bool goes_by_sequences() const { return goes_by_sequences_; }
  /// Fills a fresh task's first group; false at the end.
  bool next(PackTask& task);
  /// At the end: the place in a shuffled dataset for a task's position. A source that is packed
  /// whole is not counted beforehand, so its places are known only then.
  std::uint64_t shuffled_place(std::uint64_t position);
  /// At the end: a hash that is the same for all shards of this source with these options.
  std::uint64_t shard_set() const { return shard_set_; }

 private:
  void take_sequences(SequenceSource& source);

  PairedItems items_;
  Source& source_ = items_.source();
  const PackRequest& request_ = source_.request();
  bool goes_by_sequences_ = false;
  std::uint64_t total_ = 0;
  std::optional<Permutation> shuffle_;
  std::uint64_t begin_ = 0;
  std::uint64_t end_ = UINT64_MAX;
  std::uint64_t seen_ = 0;
  std::size_t taken_ = 0;
  std::uint64_t shard_set_ = 0;
};

}  // namespace stoker
