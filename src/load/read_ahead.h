#pragma once

// Workers must never wait for the disk, yet no thread is spent on reading. So between samples a
// worker walks on through the order, and tells the kernel which records come next, until a window
// of bytes is asked for but not yet used. A record's place is in its leaf page, so leaves are asked
// for a little earlier still. In block order, a whole piece of a block is asked for at once. The
// partners that a step such as Mosaic will want are asked for along with their sample.
//
// Of a record in pieces, that walk asks only for the head. A second one follows it more slowly, and
// rehearses each sample to ask for the pieces that it needs. It has a window of its own.

#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "batch/rehearsal.h"
#include "dataset/dataset_impl.h"

namespace stoker {

/// Has the kernel read the records that come next, across epochs, up to a number of bytes.
/// The workers drive it between samples, so it needs no thread of its own.
class ReadAhead {
 public:
  /// `spec` must outlive it.
  ReadAhead(const BatchSpec& spec, std::size_t limit_bytes)
      : spec_(spec),
        dataset_(spec.dataset),
        order_(spec.order),
        pipeline_(spec.pipeline),
        limit_bytes_(limit_bytes),
        has_pieces_(impl_of(spec.dataset).has_pieces()) {}

  /// One of this rank's samples.
  struct SamplePlace {
    Cursor batch;
    std::size_t slot = 0;
    auto operator<=>(const SamplePlace&) const = default;
  };

  /// Says that `count` samples from `now` on are about to be read, and that nothing is wanted from
  /// `end` on. Thread-safe; in a full shuffle it returns at once if another thread is in it.
  void advance(const SamplePlace& now, std::size_t count, const Cursor& end, Rehearsal& rehearsal);
  /// Forgets where it was, after a jump in the order.
  void reset() { stale_ = true; }

 private:
  /// What was asked for and is not yet in use.
  struct Window {
    std::deque<std::pair<SamplePlace, std::size_t>> asked;
    std::size_t bytes = 0;

    void add(const SamplePlace& place, std::size_t more);
    void drop_up_to(const SamplePlace& now);
  };

  bool is_full(const Window& window) const;
  void advance_records(const SamplePlace& now, std::size_t count, const Cursor& end);
  /// The next sample to rehearse, if the window has room and its head has been asked for.
  std::optional<SamplePlace> claim_rehearsal(const SamplePlace& now);
  SamplePlace following(SamplePlace place) const;
  std::size_t index_at(const SamplePlace& place) const {
    return order_.index(place.batch.epoch, order_.position(place.batch, place.slot));
  }
  std::vector<std::size_t> partners_at(const SamplePlace& place) const;
  /// These return the bytes asked for.
  std::size_t fetch_record(const Cursor& end);
  std::size_t fetch_partners();
  std::size_t fetch_piece(const Blocks& blocks);

  const BatchSpec& spec_;
  Dataset dataset_;
  const Order::Impl& order_;
  const BoundPipeline& pipeline_;
  std::size_t limit_bytes_;
  bool has_pieces_;
  std::atomic<bool> stale_ = true;

  std::mutex mutex_;
  SamplePlace next_record_;
  SamplePlace next_leaf_;
  std::size_t leaf_lead_ = 0;
  Window records_;
  SamplePlace next_rehearsal_;
  Window rehearsed_;
  /// By lane: the epoch and the first record of the piece last asked for.
  std::unordered_map<std::uint64_t, Cursor> pieces_;
};

}  // namespace stoker
