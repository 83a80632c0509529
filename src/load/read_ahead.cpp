#include "load/read_ahead.h"

#include <algorithm>

namespace stoker {
namespace {

/// Rehearsals open their window more slowly than the walk, so that the heads have time to arrive.
constexpr std::size_t kGrowthOfRehearsals = 2;
/// A store takes longer to answer than a disk, and gives less on each connection.
constexpr std::size_t kRemoteFactor = 4;
/// The thread that walks may be stuck in a read for good, so no other waits for it for longer.
constexpr std::chrono::milliseconds kLongestWaitForWalk{250};

}  // namespace

ReadAhead::ReadAhead(std::shared_ptr<const BatchSpec> spec, std::size_t limit_bytes)
    : spec_(std::move(spec)),
      dataset_(impl_of(spec_->dataset)),
      order_(spec_->order),
      limit_bytes_(spec_->held ? 0 : std::min(limit_bytes, SIZE_MAX / kRemoteFactor)),
      has_pieces_(dataset_.has_pieces()) {}

std::size_t ReadAhead::limit_at(Distance distance) const {
  return distance == Distance::Remote ? kRemoteFactor * limit_bytes_ : limit_bytes_;
}

bool ReadAhead::take_turn_to_walk() {
  std::unique_lock lock(mutex_);
  if (is_walking_ && walker_->must_lead(progress_.distance))
    walk_ended_.wait_for(lock, kLongestWaitForWalk, [&] { return !is_walking_; });
  return !std::exchange(is_walking_, true);
}

void ReadAhead::end_turn_to_walk() {
  const std::lock_guard lock(mutex_);
  is_walking_ = false;
  walk_ended_.notify_all();
}

bool ReadAhead::walk(std::size_t steps) {
  if (!take_turn_to_walk()) return false;
  const std::unique_ptr<ReadAhead, void (*)(ReadAhead*)> turn(
      this, [](ReadAhead* self) { self->end_turn_to_walk(); });
  std::unique_lock lock(mutex_);
  const ReadProgress progress = progress_;
  lock.unlock();
  const bool has_more = walker_->walk(progress, limit_at(progress.distance), steps);
  lock.lock();
  asked_up_to_ = walker_->next();
  return has_more;
}

std::optional<SampleCursor> ReadAhead::claim_rehearsal() {
  const std::lock_guard lock(mutex_);
  const std::size_t limit = limit_at(progress_.distance);
  rehearsed_.drop_up_to(progress_.now, limit);
  // The sample that is about to be made asks for its pieces by itself.
  if (next_rehearsal_ <= progress_.now) next_rehearsal_ = following(order_, progress_.now);
  if (next_rehearsal_ >= asked_up_to_ || rehearsed_.is_full(limit)) return std::nullopt;
  return std::exchange(next_rehearsal_, following(order_, next_rehearsal_));
}

bool ReadAhead::rehearse(std::size_t steps, Rehearsal& rehearsal) {
  if (!has_pieces_) return false;
  for (std::size_t step = 0; step < steps; ++step) {
    const std::optional<SampleCursor> sample = claim_rehearsal();
    if (!sample) return false;
    const SampleSeed seed{order_.seed(), sample->batch.epoch,
                          order_.position(sample->batch, sample->slot), sample->batch.position};
    Holding holding;
    const std::size_t bytes = rehearsal.read_ahead(*spec_, seed, {.holding = &holding});
    const std::lock_guard lock(mutex_);
    rehearsed_.add(*sample, std::max(bytes, holding.new_bytes), std::move(holding.holds));
  }
  return true;
}

bool ReadAhead::advance(const SampleCursor& now, std::size_t count, const Cursor& end,
                        Rehearsal& rehearsal) {
  if (limit_bytes_ == 0) return false;
  const auto time = Clock::now();
  std::unique_lock lock(mutex_);
  if (now >= progress_.now)
    progress_ = {now, {now.batch, now.slot + count - 1}, end, progress_.distance};
  if (time >= next_look_at_distance_) {
    progress_.distance = dataset_.distance();
    next_look_at_distance_ = time + std::chrono::milliseconds(50);
  }
  if (progress_.distance != Distance::Near) {
    // Waking a thread for every sample would cost more than its work.
    if (time < next_call_to_catch_up_) return false;
    next_call_to_catch_up_ = time + std::chrono::milliseconds(2);
    return true;
  }
  lock.unlock();
  walk(kGrowth * count);
  rehearse(kGrowthOfRehearsals * count, rehearsal);
  return false;
}

bool ReadAhead::catch_up(Rehearsal& rehearsal) {
  constexpr std::size_t kSteps = 32;
  const bool has_more_records = walk(kSteps);
  return rehearse(kSteps / 2, rehearsal) || has_more_records;
}

}  // namespace stoker
