#pragma once

// One batch, from its empty slots to its tensors.
//
// Where a view's size is known beforehand, its samples are drawn straight into the batch's tensor.
// Otherwise, or if they are to be mixed, each waits in its slot's own memory until all are there,
// and is then padded, mixed or cut into the tensor. That work, and the painting of masks, is done
// row by row, so that all threads can share it. A layer goes the way of the first view, at its own
// scale.

#include <atomic>
#include <mutex>
#include <vector>

#include "batch/batch_spec.h"
#include "batch/mask_tensors.h"
#include "batch/mix.h"
#include "batch/patch_tensors.h"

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
  /// These are for a frame of a track.
  bool is_pad = false;
  bool lacks_picture = false;
  std::string key;
  std::int64_t label = -1;
  Placement placement;
  Record record;
  std::vector<Skipped> skipped;
};

/// Assembles one batch at a time. Its life is begin(), the making of each slot, lay_out(),
/// fill_row() for as many rows as that says, and take(). Threads may work on different slots or
/// rows at once.
class BatchAssembler {
 public:
  /// `spec` must outlive it.
  explicit BatchAssembler(const BatchSpec& spec);
  /// For one of the tracks of `whole`.
  BatchAssembler(const BatchSpec& whole, const Track& track)
      : spec_(*track.spec), whole_(whole), frames_(track.frames) {}

  const BatchSpec& spec() const { return spec_; }
  std::uint64_t epoch() const { return epoch_; }
  /// Where the batch starts in its epoch, over all ranks.
  std::uint64_t position() const { return position_; }

  void begin(const Cursor& start, std::size_t size);
  MadeSample& sample(std::size_t slot) { return slots_[slot].sample; }
  /// It has a slot for each frame of each sample.
  BatchAssembler& track(std::size_t number) { return *tracks_[number]; }
  /// The canvas for one of the spec's outputs in a slot, whose image has this size. It may lie in
  /// `spare`.
  Canvas canvas_for(std::size_t slot, std::size_t output, Size size, Scratch<std::uint8_t>& spare);
  /// Says that this canvas has its pixels.
  void drawn(std::size_t slot, std::size_t output, const Canvas& canvas);
  /// The slot's memory for one of the spec's direct fields.
  std::span<std::uint8_t> direct_row(std::size_t slot, std::size_t field);
  /// Copies the spec's direct fields into the slot's rows. Throws DataError if one does not fit.
  void copy_fields(std::size_t slot, const RecordView& view);
  /// Allocates the tensors, and fills those that are small. Returns the number of rows that need
  /// fill_row(), which is 0 if the batch is complete.
  std::size_t lay_out();
  /// It may use `spare` as working memory.
  void fill_row(std::size_t row, Scratch<std::uint8_t>& spare);
  Batch take();
  /// The damaged records of the batch last laid out.
  std::vector<Skipped> skipped() const;

 private:
  struct Slot {
    MadeSample sample;
    /// By output: the image that waits for the rest of the batch, and its memory.
    std::vector<Canvas> waiting;
    std::vector<Scratch<std::uint8_t>> memory;
  };

  std::size_t view_of(std::size_t output) const { return spec_.outputs[output].view; }
  bool is_direct(std::size_t output) const;
  /// The output's tensor. The first call allocates it, at the canvas's size.
  Tensor& images(std::size_t output, const Canvas& canvas);
  std::uint8_t* row_of(std::size_t row, std::size_t output, const Canvas& canvas);
  /// The canvas in the tensor's own memory if it needs no conversion, and else in `spare`.
  Canvas canvas_in_row(std::size_t row, std::size_t output, Canvas canvas,
                       Scratch<std::uint8_t>& spare);

  const std::vector<Tensor>& direct_tensors();

  std::size_t lay_out_tracks();
  void join_track(const Track& track, BatchAssembler& part);
  void gather_rows();
  void lay_out_output(std::size_t output);
  Canvas common_canvas(std::size_t output) const;
  void close_gaps(const Tensor& tensor) const;
  void prepare_mixing(std::size_t output);
  void pad_row(std::size_t row, std::size_t output, Scratch<std::uint8_t>& spare);
  void mix_row(std::size_t row, std::size_t output, Scratch<std::uint8_t>& spare);
  std::vector<std::size_t> mix_partners() const;

  const BatchSpec& spec_;
  /// It has the order and the allocator.
  const BatchSpec& whole_;
  /// This many neighbouring slots belong to one sample.
  std::size_t frames_ = 1;
  std::vector<std::unique_ptr<BatchAssembler>> tracks_;
  std::uint64_t epoch_ = 0;
  std::uint64_t position_ = 0;
  std::vector<Slot> slots_;
  /// The slot of each row of the finished batch.
  std::vector<std::size_t> rows_;
  std::mutex mutex_;
  std::vector<Tensor> tensors_;
  /// One for each of the direct fields, once `has_direct_tensors_` is set.
  std::vector<Tensor> direct_tensors_;
  std::atomic<bool> has_direct_tensors_ = false;

  // These last from lay_out() to take().
  Batch batch_;
  bool has_row_work_ = false;
  /// By output: a canvas without memory, of the size of the tensor's images.
  std::vector<Canvas> common_;
  /// By output, and then by row.
  std::vector<std::vector<Mixer>> mixers_;
  std::vector<std::size_t> partners_;
  MaskTensors masks_;
  PatchTensors patches_;
};

}  // namespace stoker
