#pragma once

// A walk goes on through the order and asks for the records that come next, until its window is
// full. A record's leaf page says where it lies, so leaves are asked for earlier still. The
// partners that a step such as Mosaic will want come with their sample.

#include "batch/batch_spec.h"
#include "dataset/dataset_impl.h"
#include "load/read_window.h"

namespace stoker {

/// A window opens this much faster than it is used, so that the first batch does not wait for it.
constexpr std::size_t kGrowth = 4;

/// What the workers have said.
struct ReadProgress {
  SampleCursor now;
  /// The last sample that one of them is about to read.
  SampleCursor due;
  /// Nothing is wanted from here on.
  Cursor end;
  Distance distance = Distance::Near;
};

SampleCursor following(const Order::Impl& order, SampleCursor sample);

/// One walk, for one thread at a time. It has a subclass for each way that an order visits storage.
class Walker {
 public:
  /// `spec` must outlive it.
  static std::unique_ptr<Walker> of(const BatchSpec& spec);
  explicit Walker(const BatchSpec& spec) : spec_(spec), dataset_(impl_of(spec.dataset)) {}
  virtual ~Walker() = default;

  /// Asks for up to `steps` samples. Returns true if it stopped only for want of steps.
  bool walk(const ReadProgress& progress, std::size_t limit_bytes, std::size_t steps);
  /// The first sample that has not been asked for.
  const SampleCursor& next() const { return next_record_; }
  /// Whether a worker should rather wait for the walk than overtake it.
  virtual bool must_lead(Distance /*distance*/) const { return false; }

 protected:
  std::uint64_t position_of(const SampleCursor& sample) const {
    return spec_.order.position(sample.batch, sample.slot);
  }
  std::size_t index_at(const SampleCursor& sample) const {
    return spec_.order.index(sample.batch.epoch, position_of(sample));
  }

  const BatchSpec& spec_;
  const Dataset::Impl& dataset_;
  ReadWindow window_;

 private:
  virtual void before_first_step(const ReadProgress& /*progress*/) {}
  /// Whether the sample must be asked for although the window is full.
  virtual bool is_urgent(const SampleCursor& /*sample*/, const ReadProgress& /*progress*/) const {
    return false;
  }
  /// Leaves are asked for up to this many samples before their records.
  virtual std::size_t leaf_lead(Distance distance) const = 0;
  virtual void ask_for_leaves(const SampleCursor& sample) = 0;
  /// Returns the bytes that the sample counts for in the window, which will keep `holding`.
  virtual std::size_t ask_for_records(const SampleCursor& sample, Holding& holding) = 0;

  /// The other records that a sample is made of, and the dataset in which they have those numbers.
  std::vector<std::size_t> partners_at(const SampleCursor& sample) const;
  const Dataset::Impl& home_of_partners() const {
    return spec_.pipeline.combines() ? dataset_ : impl_of(spec_.table.records());
  }
  void step(Distance distance, const Cursor& stop);

  std::size_t steps_walked_ = 0;
  SampleCursor next_record_;
  SampleCursor next_leaf_;
  /// The samples from the one to the other.
  std::size_t lead_ = 0;
};

}  // namespace stoker
