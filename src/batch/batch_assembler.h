#pragma once

// One batch, from its empty slots to its tensors.
//
// Where a view's size is known beforehand, its samples are drawn straight into the batch's tensor.
// Otherwise, or if they are to be mixed, each waits in its slot's own memory until all are there,
// and is then padded or mixed into the tensor.

#include <mutex>
#include <vector>

#include "batch/batch_spec.h"
#include "batch/mix.h"

namespace stoker {

/// Memory for a sample beyond this size is kept only while such samples go on coming.
constexpr std::size_t kLargeSampleBytes = std::size_t{48} << 20;

/// A damaged record that was passed over.
struct Skipped {
  std::size_t index;
  std::string message;
};

/// All of a sample but its pixels.
struct MadeSample {
  std::size_t index = 0;
  std::uint64_t position = 0;
  /// False if its record was skipped and none took its place.
  bool filled = false;
  std::string key;
  std::int64_t label = -1;
  Placement placement;
  Record record;
  std::vector<Skipped> skipped;
};

/// Assembles one batch at a time. Between begin() and finish(), threads may fill different slots.
class BatchAssembler {
 public:
  /// `spec` must outlive it.
  explicit BatchAssembler(const BatchSpec& spec) : spec_(spec) {}

  const BatchSpec& spec() const { return spec_; }
  std::uint64_t epoch() const { return epoch_; }

  void begin(std::uint64_t epoch, std::size_t size);
  MadeSample& sample(std::size_t slot) { return slots_[slot].sample; }
  /// Gives memory to a canvas that has none, for one view of a slot. It may use `spare` for that.
  Canvas canvas_for(std::size_t slot, std::size_t view, Canvas canvas,
                    Scratch<std::uint8_t>& spare);
  /// Says that this canvas has its pixels.
  void drawn(std::size_t slot, std::size_t view, const Canvas& canvas);
  /// Once every slot has been made.
  Batch finish();
  /// The damaged records of the batch last finished.
  std::vector<Skipped> skipped() const;

 private:
  struct Slot {
    MadeSample sample;
    /// By view: the image that waits for the rest of the batch, and its memory.
    std::vector<Canvas> waiting;
    std::vector<Scratch<std::uint8_t>> memory;
  };

  bool is_direct(std::size_t view) const;
  /// The view's tensor. The first call allocates it, at the canvas's size.
  Tensor& images(std::size_t view, const Canvas& canvas);
  std::uint8_t* row_of(std::size_t row, std::size_t view, const Canvas& canvas);
  /// The canvas in the tensor's own memory if that holds uint8, and else in `spare`.
  Canvas canvas_in_row(std::size_t row, std::size_t view, Canvas canvas,
                       Scratch<std::uint8_t>& spare);
  void convert_row(std::size_t row, std::size_t view, const Canvas& canvas);

  Batch assemble();
  Canvas common_canvas(std::size_t view) const;
  void close_gaps(const Tensor& tensor) const;
  void pad_view(std::size_t view, const Canvas& common);
  void mix_view(std::size_t view, const Canvas& common, Batch& batch);
  std::vector<std::size_t> mix_partners() const;

  const BatchSpec& spec_;
  std::uint64_t epoch_ = 0;
  std::vector<Slot> slots_;
  /// The slot of each row of the finished batch.
  std::vector<std::size_t> rows_;
  Scratch<std::uint8_t> pixels_;
  std::mutex mutex_;
  std::vector<Tensor> views_;
};

}  // namespace stoker
