#include "pack/shard_selection.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/streams.h"
#include "base/wording.h"
#include "sources/probe/probe.h"

namespace stoker {

ShardSelection::ShardSelection(std::unique_ptr<Source> source) : items_(std::move(source)) {
  const PackOptions& options = request_.options;
  const std::uint64_t shards = options.shard.world_size;
  if (auto* sequences = dynamic_cast<SequenceSource*>(&source_)) {
    take_sequences(*sequences);
    return;
  }
  if (!schema().sequence.empty() && (shards > 1 || options.shuffle)) {
    throw UsageError(cat(request_.path.string(), ": ",
                         option_name(shards > 1 ? "shard" : "shuffle"),
                         " would cut its sequences; give that to the pack of its own source"));
  }
  total_ = source_.size();
  if (shards == 1) {
    if (total_ != 0) end_ = total_;
    return;
  }
  if (total_ == 0) {
    visit_again(source_, [&](const SourceItem& /*item*/) { return ++total_ > 0; });
  }
  if (total_ == 0)
    throw BadData(request_.path.string() + ": it holds no records; check the source");
  if (options.shuffle) shuffle_.emplace(total_, Random{stream::kPack});
  begin_ = total_ * options.shard.rank / shards;
  end_ = total_ * (options.shard.rank + 1) / shards;
  shard_set_ = Random{hash(bytes_of(schema().to_json())), source_.fingerprint(), total_, shards,
                      options.shuffle ? 1U : 0U}
                   .bits();
}

void ShardSelection::take_sequences(SequenceSource& source) {
  const PackOptions& options = request_.options;
  const std::uint64_t shards = options.shard.world_size;
  const std::uint64_t count = source.sequences();
  const Permutation shuffle(count, Random{stream::kPack});
  std::vector<std::size_t> taken;
  for (std::uint64_t place = count * options.shard.rank / shards;
       place < count * (options.shard.rank + 1) / shards; ++place)
    taken.push_back(options.shuffle ? shuffle(place) : place);
  source.take(std::move(taken));
  goes_by_sequences_ = true;
  if (source.size() != 0) end_ = source.size();
  shard_set_ = Random{hash(bytes_of(schema().to_json())), source.fingerprint(), count, shards,
                      options.shuffle ? 1U : 0U}
                   .bits();
}

std::uint64_t ShardSelection::shuffled_place(std::uint64_t position) {
  if (request_.options.shard.world_size > 1) return position;
  if (!shuffle_) shuffle_.emplace(taken_, Random{stream::kPack});
  return (*shuffle_)(position);
}

bool ShardSelection::next(PackTask& task) {
  if (request_.options.shard.world_size == 1 || goes_by_sequences_) {
    if (!items_.next(task.item)) return false;
    task.number = task.position = taken_++;
    return true;
  }
  while (seen_ < total_) {
    task.item = {};
    task.position = shuffle_ ? (*shuffle_)(seen_) : seen_;
    const bool wanted = task.position >= begin_ && task.position < end_;
    if (!(wanted ? items_.next(task.item) : items_.skip(task.item))) break;
    ++seen_;
    if (source_.fingerprint() == 0) shard_set_ = hash(bytes_of(task.item.record.key), shard_set_);
    if (!wanted) continue;
    task.number = taken_++;
    return true;
  }
  if (seen_ < total_ || items_.skip(task.item)) {
    throw BadData(request_.path.string() + ": it changed while it was being read; pack it again");
  }
  return false;
}

}  // namespace stoker
