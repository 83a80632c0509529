#include "load/walker.h"

#include <algorithm>
#include <unordered_map>

#include "batch/frames.h"

namespace stoker {
namespace {

constexpr std::size_t kLeafLead = 64;

/// Asks for a record at a time.
class RecordWalker final : public Walker {
 public:
  using Walker::Walker;

 private:
  std::size_t leaf_lead(Distance distance) const override {
    return distance == Distance::Near ? kLeafLead : 1024;
  }
  void ask_for_leaves(const SampleCursor& sample) override {
    dataset_.prefetch_leaf(index_at(sample));
  }
  std::size_t ask_for_records(const SampleCursor& sample, Holding& holding) override {
    constexpr std::size_t kPageBytes = 4096;
    return std::max(
        dataset_.prefetch_record(index_at(sample), Portion::Head,
                                 {.holding = &holding, .is_sparse = spec_.reads_sparsely}),
        kPageBytes);
  }
};

/// In block order, asks for a whole segment of a block when a lane enters it.
class BlockWalker final : public Walker {
 public:
  BlockWalker(const BatchSpec& spec, const Blocks& blocks) : Walker(spec), blocks_(blocks) {}

  /// On a disk, a read that overtook the request for its block would send the head away and back.
  bool must_lead(Distance distance) const override { return distance == Distance::Near; }

 private:
  struct Lane {
    /// The epoch and the first record of the segment that it is in.
    std::optional<Cursor> segment;
    Holds holds;
  };
  using Lanes = std::unordered_map<std::uint64_t, Lane>;

  /// The first batch needs a few records of every lane, and should not wait for all their blocks.
  void before_first_step(const ReadProgress& progress) override {
    if (progress.distance == Distance::Near) return;
    std::vector<std::size_t> indices;
    SampleCursor last = progress.now;
    for (SampleCursor sample = last; sample.batch == progress.now.batch;
         sample = following(spec_.order, sample)) {
      if (indices.size() == ReadWindow::kMaxRequests) break;
      indices.push_back(index_at(sample));
      last = sample;
    }
    Holding holding;
    dataset_.prefetch(indices, Portion::Head, {.holding = &holding});
    window_.add(last, holding.new_bytes, std::move(holding.holds));
  }

  bool is_urgent(const SampleCursor& sample, const ReadProgress& progress) const override {
    if (progress.distance == Distance::Near) return sample <= progress.due;
    return sample.batch <= progress.now.batch;
  }

  /// On a disk, a block's leaves come just before it, as earlier they would cost a seek of their
  /// own.
  std::size_t leaf_lead(Distance distance) const override {
    constexpr std::size_t kBlocksAhead = 8;
    return distance == Distance::Near ? 1 : kLeafLead + kBlocksAhead * blocks_.block_records();
  }

  void ask_for_leaves(const SampleCursor& sample) override {
    if (enter_segment(sample, lanes_of_leaves_) == nullptr) return;
    for (const std::size_t index : rest_of_segment(sample)) dataset_.prefetch_leaf(index);
  }

  std::size_t ask_for_records(const SampleCursor& sample, Holding& holding) override {
    Lane* lane = enter_segment(sample, lanes_of_records_);
    if (lane == nullptr) return 0;
    const std::size_t bytes =
        dataset_.prefetch_neighbours(rest_of_segment(sample), {.holding = &holding});
    // The lane holds its new segment, and the window holds the old one until this sample.
    lane->holds.swap(holding.holds);
    return bytes;
  }

  /// Returns the sample's lane if that enters a segment here, and else null.
  Lane* enter_segment(const SampleCursor& sample, Lanes& lanes) const {
    const std::uint64_t position = position_of(sample);
    if (position >= spec_.order.length()) return nullptr;  // padding
    const Cursor segment{sample.batch.epoch, blocks_.segment(sample.batch.epoch, position).first};
    Lane& lane = lanes[position % blocks_.lanes()];
    if (lane.segment == segment) return nullptr;
    lane.segment = segment;
    return &lane;
  }

  std::vector<std::size_t> rest_of_segment(const SampleCursor& sample) const {
    return blocks_.rest_of_segment(sample.batch.epoch, position_of(sample));
  }

  const Blocks& blocks_;
  Lanes lanes_of_records_;
  Lanes lanes_of_leaves_;
};

}  // namespace

SampleCursor following(const Order::Impl& order, SampleCursor sample) {
  if (++sample.slot < order.batch_size(sample.batch)) return sample;
  const Cursor next = order.after(sample.batch);
  return {order.batch_size(next) > 0 ? next : order.after(next), 0};
}

std::unique_ptr<Walker> Walker::of(const BatchSpec& spec) {
  if (const Blocks* blocks = spec.order.whole_blocks())
    return std::make_unique<BlockWalker>(spec, *blocks);
  return std::make_unique<RecordWalker>(spec);
}

bool Walker::walk(const ReadProgress& progress, std::size_t limit_bytes, std::size_t steps) {
  window_.drop_up_to(progress.now, limit_bytes);
  if (next_record_ < progress.now) {
    next_record_ = next_leaf_ = progress.now;
    lead_ = 0;
  }
  if (steps_walked_ == 0) before_first_step(progress);
  // One epoch ahead covers every record.
  const Cursor stop = std::min(progress.end, Cursor{progress.now.batch.epoch + 2, 0});
  for (; steps > 0 && next_record_.batch < stop; --steps) {
    if (window_.is_full(limit_bytes) && !is_urgent(next_record_, progress)) break;
    step(progress.distance, stop);
  }
  return steps == 0;
}

void Walker::step(Distance distance, const Cursor& stop) {
  const std::size_t lead = std::min(leaf_lead(distance), kLeafLead + kGrowth * steps_walked_);
  for (; lead_ < lead && next_leaf_.batch < stop; ++lead_) {
    ask_for_leaves(next_leaf_);
    for (const std::size_t index : partners_at(next_leaf_)) home_of_partners().prefetch_leaf(index);
    next_leaf_ = following(spec_.order, next_leaf_);
  }
  Holding holding;
  std::size_t bytes = ask_for_records(next_record_, holding);
  for (const std::size_t index : partners_at(next_record_))
    bytes += home_of_partners().prefetch_record(index, Portion::Head, {.holding = &holding});
  window_.add(next_record_, std::max(bytes, holding.new_bytes), std::move(holding.holds));
  next_record_ = following(spec_.order, next_record_);
  --lead_;
  ++steps_walked_;
}

std::vector<std::size_t> Walker::partners_at(const SampleCursor& sample) const {
  std::vector<std::size_t> indices;
  if (spec_.table.joined() != nullptr) {
    const std::size_t own = index_at(sample);
    for (const JoinedTokens::Piece& piece : spec_.pieces_of(own, sample.batch.epoch)) {
      if (piece.record != spec_.table.record_of(own)) indices.push_back(piece.record);
    }
  }
  const SampleSeed seed{spec_.order.seed(), sample.batch.epoch, position_of(sample)};
  if (!spec_.tracks.empty()) {
    const std::size_t own = spec_.table.record_of(index_at(sample));
    for (const Frame& frame : frames_of(spec_, index_at(sample), seed)) {
      const bool is_new =
          frame.record != own && (indices.empty() || indices.back() != frame.record);
      if (is_new && !spec_.tracks[frame.track].picture.empty()) indices.push_back(frame.record);
    }
  }
  spec_.pipeline.for_each_partner(seed, [&](const SampleSeed& partner) {
    indices.push_back(spec_.order.index(partner.epoch, partner.position));
  });
  return indices;
}

}  // namespace stoker
