#include "load/read_ahead.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr std::size_t kMaxRequests = 2048;
/// Leaf pages are asked for this many records before the records themselves.
constexpr std::size_t kLeafLead = 64;
constexpr std::size_t kLeafLeadOnSlowStorage = 1024;
/// In block order on slow storage, they are asked for so many blocks before.
constexpr std::size_t kLeafLeadInBlocks = 8;
/// The window opens this much faster than it is used, so that the first batch does not wait for it.
constexpr std::size_t kGrowth = 4;
/// Rehearsals open theirs more slowly, so that the heads have time to arrive.
constexpr std::size_t kGrowthOfRehearsals = 2;
/// A store takes longer to answer than a disk, and gives less on each connection.
constexpr std::size_t kRemoteFactor = 4;
/// The thread that walks may be stuck in a read for good, so no other waits for it for longer.
constexpr std::chrono::milliseconds kLongestWaitForWalk{250};

}  // namespace

void ReadAhead::Window::add(const SamplePlace& place, std::size_t bytes, Holds holds) {
  if (bytes > 0 || !holds.empty()) ahead_.push_back({place, bytes, std::move(holds)});
  bytes_ahead_ += bytes;
}

void ReadAhead::Window::drop_up_to(const SamplePlace& now, std::size_t limit_bytes) {
  for (; !ahead_.empty() && ahead_.front().place <= now; ahead_.pop_front()) {
    bytes_ahead_ -= ahead_.front().bytes;
    if (ahead_.front().holds.empty()) continue;
    bytes_passed_ += ahead_.front().bytes;
    passed_.push_back(std::move(ahead_.front()));
  }
  while ((bytes_passed_ > limit_bytes / 4 || passed_.size() > kMaxRequests) &&
         passed_.front().place.batch < now.batch) {
    bytes_passed_ -= passed_.front().bytes;
    passed_.pop_front();
  }
}

bool ReadAhead::Window::is_full(std::size_t limit_bytes) const {
  return bytes_ahead_ >= limit_bytes || ahead_.size() >= kMaxRequests;
}

ReadAhead::ReadAhead(std::shared_ptr<const BatchSpec> spec, std::size_t limit_bytes)
    : spec_(std::move(spec)),
      dataset_(impl_of(spec_->dataset)),
      order_(spec_->order),
      blocks_(order_.whole_blocks()),
      limit_bytes_(std::min(limit_bytes, SIZE_MAX / kRemoteFactor)),
      has_pieces_(dataset_.has_pieces()) {}

std::size_t ReadAhead::limit_at(Distance distance) const {
  return distance == Distance::Remote ? kRemoteFactor * limit_bytes_ : limit_bytes_;
}

ReadAhead::SamplePlace ReadAhead::following(SamplePlace place) const {
  if (++place.slot < order_.batch_size(place.batch)) return place;
  const Cursor next = order_.after(place.batch);
  return {order_.batch_size(next) > 0 ? next : order_.after(next), 0};
}

std::vector<std::size_t> ReadAhead::partners_at(const SamplePlace& place) const {
  std::vector<std::size_t> indices;
  const SampleSeed seed{order_.seed(), place.batch.epoch, position_of(place)};
  spec_->pipeline.for_each_partner(seed, [&](const SampleSeed& partner) {
    indices.push_back(order_.index(partner.epoch, partner.position));
  });
  return indices;
}

ReadAhead::Lane* ReadAhead::enter_piece(const SamplePlace& place, Lanes& lanes) const {
  const std::uint64_t position = position_of(place);
  if (position >= order_.length()) return nullptr;  // padding
  const Cursor piece{place.batch.epoch, blocks_->piece(place.batch.epoch, position).first};
  Lane& lane = lanes[position % blocks_->lanes()];
  return std::exchange(lane.piece, piece) == piece ? nullptr : &lane;
}

std::vector<std::size_t> ReadAhead::rest_of_piece(const SamplePlace& place) const {
  return blocks_->rest_of_piece(place.batch.epoch, position_of(place));
}

// The first batch needs a few records of every lane, and should not wait for all their blocks.
void ReadAhead::ask_for_first_batch(const SamplePlace& now) {
  std::vector<std::size_t> indices;
  SamplePlace last = now;
  for (SamplePlace place = now; place.batch == now.batch; place = following(place)) {
    if (indices.size() == kMaxRequests) break;
    indices.push_back(index_at(place));
    last = place;
  }
  Holding holding;
  dataset_.prefetch(indices, Portion::Head);
  records_.add(last, holding.new_bytes, std::move(holding.holds));
}

void ReadAhead::ask_for_leaves(Distance distance, const Cursor& stop) {
  // On a disk, a block's leaves come just before it, as earlier they would cost a seek of their
  // own.
  std::size_t lead = blocks_ != nullptr ? 1 : kLeafLead;
  if (distance != Distance::Near) {
    const std::size_t longest = blocks_ != nullptr
                                    ? kLeafLead + kLeafLeadInBlocks * blocks_->block_records()
                                    : kLeafLeadOnSlowStorage;
    lead = std::min(longest, kLeafLead + kGrowth * steps_walked_);
  }
  for (; leaf_lead_ < lead && next_leaf_.batch < stop; ++leaf_lead_) {
    if (blocks_ == nullptr) {
      dataset_.prefetch_leaf(index_at(next_leaf_));
    } else if (enter_piece(next_leaf_, lanes_of_leaves_) != nullptr) {
      for (const std::size_t index : rest_of_piece(next_leaf_)) dataset_.prefetch_leaf(index);
    }
    for (const std::size_t index : partners_at(next_leaf_)) dataset_.prefetch_leaf(index);
    next_leaf_ = following(next_leaf_);
  }
}

void ReadAhead::ask_for_next_sample() {
  Holding holding;
  std::size_t bytes = 0;
  if (blocks_ == nullptr) {
    bytes = std::max<std::size_t>(dataset_.prefetch_record(index_at(next_record_), Portion::Head),
                                  4096);
  } else if (Lane* lane = enter_piece(next_record_, lanes_of_records_)) {
    bytes = dataset_.prefetch_neighbours(rest_of_piece(next_record_));
    // The lane holds its new piece, and the window holds the old one until this sample.
    lane->holds.swap(holding.holds);
  }
  for (const std::size_t index : partners_at(next_record_))
    bytes += dataset_.prefetch_record(index, Portion::Head);
  records_.add(next_record_, std::max(bytes, holding.new_bytes), std::move(holding.holds));
  next_record_ = following(next_record_);
  --leaf_lead_;
  ++steps_walked_;
}

bool ReadAhead::take_turn_to_walk() {
  std::unique_lock lock(mutex_);
  // On a disk, a read that overtook the request for its block would send the head away and back.
  if (is_walking_ && blocks_ != nullptr && progress_.distance == Distance::Near)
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
  const auto [now, due, end, distance] = progress_;
  lock.unlock();

  records_.drop_up_to(now, limit_at(distance));
  if (next_record_ < now) {
    next_record_ = next_leaf_ = now;
    leaf_lead_ = 0;
  }
  const bool is_slow_in_blocks = distance != Distance::Near && blocks_ != nullptr;
  if (is_slow_in_blocks && steps_walked_ == 0) ask_for_first_batch(now);
  // One epoch ahead covers every record.
  const Cursor stop = std::min(end, Cursor{now.batch.epoch + 2, 0});
  std::size_t step = 0;
  for (; step < steps && next_record_.batch < stop; ++step) {
    // A piece that is needed now cannot wait for room.
    const bool is_due = is_slow_in_blocks ? next_record_.batch <= now.batch
                                          : blocks_ != nullptr && next_record_ <= due;
    if (records_.is_full(limit_at(distance)) && !is_due) break;
    ask_for_leaves(distance, stop);
    ask_for_next_sample();
  }
  lock.lock();
  asked_up_to_ = next_record_;
  return step == steps;
}

std::optional<ReadAhead::SamplePlace> ReadAhead::claim_rehearsal() {
  const std::lock_guard lock(mutex_);
  const std::size_t limit = limit_at(progress_.distance);
  rehearsed_.drop_up_to(progress_.now, limit);
  // The sample that is about to be made asks for its pieces by itself.
  if (next_rehearsal_ <= progress_.now) next_rehearsal_ = following(progress_.now);
  if (next_rehearsal_ >= asked_up_to_ || rehearsed_.is_full(limit)) return std::nullopt;
  return std::exchange(next_rehearsal_, following(next_rehearsal_));
}

bool ReadAhead::rehearse(std::size_t steps, Rehearsal& rehearsal) {
  if (!has_pieces_) return false;
  for (std::size_t step = 0; step < steps; ++step) {
    const std::optional<SamplePlace> place = claim_rehearsal();
    if (!place) return false;
    Holding holding;
    const std::size_t bytes = rehearsal.read_ahead(
        *spec_, {order_.seed(), place->batch.epoch, position_of(*place), place->batch.position});
    const std::lock_guard lock(mutex_);
    rehearsed_.add(*place, std::max(bytes, holding.new_bytes), std::move(holding.holds));
  }
  return true;
}

bool ReadAhead::advance(const SamplePlace& now, std::size_t count, const Cursor& end,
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
