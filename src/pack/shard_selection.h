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
  std::size_t size() const { return size_; }
  /// Whether the source itself gives only the shard's sequences, in their final order.
  bool goes_by_sequences() const { return goes_by_sequences_; }
  /// Fills a fresh task's first group; false at the end.
  bool next(PackTask& task);
  /// At the end: the place in a shuffled dataset for a task's position. A source that is packed
  /// whole is not counted beforehand, so its places are known only then.
  std::uint64_t shuffled_place(std::uint64_t position);
  /// At the end: a hash that is the same for all shards of this source, plan and settings.
  std::uint64_t shard_set(std::uint64_t settings) const;

 private:
  void choose_runs();
  void take_sequences(SequenceSource& source);
  void skip_to(std::uint64_t wanted);
  /// Throws DataError unless the item is there.
  void count(bool is_there, const SourceItem& item);

  PairedItems items_;
  Source& source_ = items_.source();
  const PackRequest& request_ = source_.request();
  bool goes_by_sequences_ = false;
  std::uint64_t total_ = 0;
  std::size_t size_ = 0;
  /// The items that are still to be taken.
  Runs runs_;
  /// Whether the source gives the others too.
  bool must_skip_ = false;
  /// A shuffle is of all the source's items, or else of this shard's own.
  std::optional<Permutation> whole_shuffle_;
  std::optional<Permutation> own_shuffle_;
  std::uint64_t seen_ = 0;
  std::size_t taken_ = 0;
  /// A hash of how the source was divided, and of its keys if it has no fingerprint.
  std::uint64_t content_ = 0;
};

}  // namespace stoker
