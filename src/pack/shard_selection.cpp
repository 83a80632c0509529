#include "pack/shard_selection.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/streams.h"
#include "base/wording.h"
#include "sources/probe/probe.h"

namespace stoker {
namespace {

/// A shuffled shard is made of whole sections only if it gets so many, which mix well.
constexpr std::uint64_t kSectionsThatMix = 16;

/// The share of `count` things that falls to a shard.
ItemRun share_of(std::uint64_t count, const Ranks& shard) {
  return {count * shard.rank / shard.world_size, count * (shard.rank + 1) / shard.world_size};
}

/// `cuts` end with the number of items.
std::uint64_t nearest_cut(const std::vector<std::uint64_t>& cuts, std::uint64_t item) {
  const auto after = std::ranges::lower_bound(cuts, item);
  return after != cuts.begin() && item - after[-1] < *after - item ? after[-1] : *after;
}

Runs dealt_sections(const std::vector<std::uint64_t>& cuts, const Ranks& shard) {
  const Permutation places(cuts.size() - 1, Random{stream::kPack});
  const ItemRun own = share_of(cuts.size() - 1, shard);
  Runs runs;
  for (std::size_t section = 0; section + 1 < cuts.size(); ++section) {
    if (places(section) >= own.begin && places(section) < own.end)
      append_run(runs, {cuts[section], cuts[section + 1]});
  }
  return runs;
}

}  // namespace

ShardSelection::ShardSelection(std::unique_ptr<Source> source) : items_(std::move(source)) {
  const PackOptions& options = request_.options;
  if (auto* sequences = dynamic_cast<SequenceSource*>(&source_)) {
    take_sequences(*sequences);
    return;
  }
  const bool is_a_shard = options.shard.world_size > 1;
  if (!schema().sequence.empty() && (is_a_shard || options.shuffle)) {
    throw UsageError(cat(request_.path.string(), ": ",
                         option_name(is_a_shard ? "shard" : "shuffle"),
                         " would cut its sequences; give that to the pack of its own source"));
  }
  size_ = total_ = source_.size();
  if (!is_a_shard) return;
  if (total_ == 0) {
    visit_again(source_, [&](const SourceItem& /*item*/) { return ++total_ > 0; });
  }
  if (total_ == 0)
    throw BadData(request_.path.string() + ": it holds no records; check the source");
  choose_runs();
  size_ = 0;
  for (const ItemRun& run : runs_) size_ += run.end - run.begin;
  must_skip_ = !items_.take(runs_);
}

void ShardSelection::choose_runs() {
  const Ranks& shard = request_.options.shard;
  const std::uint64_t shards = shard.world_size;
  const std::vector<std::uint64_t> cuts = source_.cuts();
  const ItemRun own = share_of(total_, shard);
  if (!request_.options.shuffle && cuts.empty()) return append_run(runs_, own);
  if (!request_.options.shuffle) {
    content_ = 1;
    if (cuts.size() <= shards && shard.rank == 0) {
      request_.warn(cat(request_.path.string(), ": it can be read in only ", cuts.size() - 1,
                        " sections, so some of the ", shards,
                        " shards are empty; give fewer shards, ",
                        "or the source more files or row groups"));
    }
    return append_run(runs_, {nearest_cut(cuts, own.begin), nearest_cut(cuts, own.end)});
  }
  if (cuts.size() > kSectionsThatMix * shards) {
    content_ = 2;
    runs_ = dealt_sections(cuts, shard);
    return;
  }
  const Permutation& places = whole_shuffle_.emplace(total_, Random{stream::kPack});
  for (std::uint64_t item = 0; item < total_; ++item) {
    if (const std::uint64_t place = places(item); place >= own.begin && place < own.end)
      append_run(runs_, {item, item + 1});
  }
}

void ShardSelection::take_sequences(SequenceSource& source) {
  const PackOptions& options = request_.options;
  total_ = source.sequences();
  const Permutation shuffle(total_, Random{stream::kPack});
  const ItemRun own = share_of(total_, options.shard);
  std::vector<std::size_t> taken;
  for (std::uint64_t place = own.begin; place < own.end; ++place)
    taken.push_back(options.shuffle ? shuffle(place) : place);
  source.take(std::move(taken));
  goes_by_sequences_ = true;
  size_ = source.size();
}

std::uint64_t ShardSelection::shuffled_place(std::uint64_t position) {
  if (whole_shuffle_) return position;
  if (!own_shuffle_) own_shuffle_.emplace(taken_, Random{stream::kPack});
  return (*own_shuffle_)(position);
}

std::uint64_t ShardSelection::shard_set(std::uint64_t settings) const {
  const PackOptions& options = request_.options;
  return Random{settings,
                hash_of_decisions(source_.plan()),
                source_.fingerprint(),
                content_,
                total_,
                static_cast<std::uint64_t>(options.shard.world_size),
                options.shuffle ? 1U : 0U}
      .bits();
}

void ShardSelection::count(bool is_there, const SourceItem& item) {
  if (!is_there)
    throw BadData(request_.path.string() + ": it changed while it was being read; pack it again");
  ++seen_;
  if (source_.fingerprint() == 0) content_ = hash(bytes_of(item.record.key), content_);
}

void ShardSelection::skip_to(std::uint64_t wanted) {
  while (must_skip_ && seen_ < wanted) {
    SourceItem item;
    count(items_.skip(item), item);
  }
}

bool ShardSelection::next(PackTask& task) {
  if (request_.options.shard.world_size == 1 || goes_by_sequences_) {
    if (!items_.next(task.item)) return false;
    task.number = task.position = taken_++;
    return true;
  }
  if (runs_.empty()) {
    skip_to(total_);
    if (must_skip_ && items_.skip(task.item)) count(false, task.item);
    return false;
  }
  const std::uint64_t wanted = take_first(runs_);
  skip_to(wanted);
  count(items_.next(task.item), task.item);
  task.number = taken_++;
  task.position = whole_shuffle_ ? (*whole_shuffle_)(wanted) : task.number;
  return true;
}

}  // namespace stoker
