#include "load/read_ahead.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr std::size_t kMaxRequests = 2048;
/// Leaf pages are asked for this many records before the records themselves.
constexpr std::size_t kLeafLead = 64;
/// The window opens this much faster than it is used, so that the first batch does not wait for it.
constexpr std::size_t kGrowth = 4;
/// Rehearsals open theirs more slowly, so that the heads have time to arrive.
constexpr std::size_t kGrowthOfRehearsals = 2;

}  // namespace

ReadAhead::SamplePlace ReadAhead::following(SamplePlace place) const {
  if (++place.slot < order_.batch_size(place.batch)) return place;
  const Cursor next = order_.after(place.batch);
  return {order_.batch_size(next) > 0 ? next : order_.after(next), 0};
}

std::vector<std::size_t> ReadAhead::partners_at(const SamplePlace& place) const {
  std::vector<std::size_t> indices;
  const SampleSeed seed{order_.seed(), place.batch.epoch, order_.position(place.batch, place.slot)};
  pipeline_.for_each_partner(seed, [&](const SampleSeed& partner) {
    indices.push_back(order_.index(partner.epoch, partner.position));
  });
  return indices;
}

std::size_t ReadAhead::fetch_partners() {
  std::size_t bytes = 0;
  for (const std::size_t index : partners_at(next_record_))
    bytes += impl_of(dataset_).prefetch_record(index, Portion::Head);
  return bytes;
}

std::size_t ReadAhead::fetch_record(const Cursor& end) {
  for (; leaf_lead_ < kLeafLead && next_leaf_.batch < end; ++leaf_lead_) {
    impl_of(dataset_).prefetch_leaf(index_at(next_leaf_));
    for (const std::size_t index : partners_at(next_leaf_)) impl_of(dataset_).prefetch_leaf(index);
    next_leaf_ = following(next_leaf_);
  }
  --leaf_lead_;
  return std::max<std::size_t>(
      impl_of(dataset_).prefetch_record(index_at(next_record_), Portion::Head), 4096);
}

std::size_t ReadAhead::fetch_piece(const Blocks& blocks) {
  const std::uint64_t epoch = next_record_.batch.epoch;
  const std::uint64_t position = order_.position(next_record_.batch, next_record_.slot);
  if (position >= order_.length()) return 0;  // padding
  const Blocks::Piece piece = blocks.piece(epoch, position);
  const Cursor name{epoch, piece.first};
  const auto [known, added] = pieces_.try_emplace(position % blocks.lanes(), name);
  if (!added && std::exchange(known->second, name) == name) return 0;
  // All leaves first: one in mid-piece would take the disk's head away and back.
  for (std::uint64_t i = 0; i < piece.size; ++i) impl_of(dataset_).prefetch_leaf(piece.first + i);
  std::size_t bytes = 0;
  for (std::uint64_t i = 0; i < piece.size; ++i)
    bytes += impl_of(dataset_).prefetch_record(piece.first + i, Portion::Head);
  return bytes;
}

void ReadAhead::Window::add(const SamplePlace& place, std::size_t more) {
  if (more > 0) asked.emplace_back(place, more);
  bytes += more;
}

void ReadAhead::Window::drop_up_to(const SamplePlace& now) {
  while (!asked.empty() && asked.front().first <= now) {
    bytes -= asked.front().second;
    asked.pop_front();
  }
}

bool ReadAhead::is_full(const Window& window) const {
  return window.bytes >= limit_bytes_ || window.asked.size() >= kMaxRequests;
}

std::optional<ReadAhead::SamplePlace> ReadAhead::claim_rehearsal(const SamplePlace& now) {
  const std::lock_guard lock(mutex_);
  rehearsed_.drop_up_to(now);
  // The sample that is about to be made asks for its pieces by itself.
  if (next_rehearsal_ <= now) next_rehearsal_ = following(now);
  if (next_rehearsal_ >= next_record_ || is_full(rehearsed_)) return std::nullopt;
  return std::exchange(next_rehearsal_, following(next_rehearsal_));
}

void ReadAhead::advance(const SamplePlace& now, std::size_t count, const Cursor& end,
                        Rehearsal& rehearsal) {
  if (limit_bytes_ == 0) return;
  advance_records(now, count, end);
  for (std::size_t step = 0; has_pieces_ && step < kGrowthOfRehearsals * count; ++step) {
    const std::optional<SamplePlace> place = claim_rehearsal(now);
    if (!place) return;
    const std::size_t bytes = rehearsal.read_ahead(
        spec_, {order_.seed(), place->batch.epoch, order_.position(place->batch, place->slot),
                place->batch.position});
    const std::lock_guard lock(mutex_);
    if (*place < next_rehearsal_) rehearsed_.add(*place, bytes);  // unless the order has jumped
  }
}

void ReadAhead::advance_records(const SamplePlace& now, std::size_t count, const Cursor& end) {
  const Blocks* blocks = order_.whole_blocks();
  std::unique_lock lock(mutex_, std::try_to_lock);
  // A read that overtook its piece would send the disk's head away from it.
  if (!lock && blocks != nullptr) lock.lock();
  if (!lock) return;

  const bool stale = stale_.exchange(false);
  if (stale) {
    pieces_.clear();
    records_ = rehearsed_ = {};
    next_rehearsal_ = now;
  }
  records_.drop_up_to(now);
  if (stale || next_record_ < now) {
    next_record_ = next_leaf_ = now;
    leaf_lead_ = 0;
  }
  // One epoch ahead covers every record.
  const Cursor stop = std::min(end, Cursor{now.batch.epoch + 2, 0});
  const SamplePlace last_needed{now.batch, now.slot + count - 1};
  for (std::size_t step = 0; step < kGrowth * count; ++step) {
    const bool piece_is_due = blocks != nullptr && next_record_ <= last_needed;
    if (next_record_.batch >= stop || (is_full(records_) && !piece_is_due)) return;
    std::size_t bytes = blocks != nullptr ? fetch_piece(*blocks) : fetch_record(stop);
    bytes += fetch_partners();
    records_.add(next_record_, bytes);
    next_record_ = following(next_record_);
  }
}

}  // namespace stoker
