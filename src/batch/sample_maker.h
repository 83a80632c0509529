#pragma once

// The life of one sample: its record is read, its steps are run, and each of its views is drawn
// into the place that the batch gives it. sample_maker.cpp reads in that order, from top to bottom.

#include <deque>

#include "batch/batch_assembler.h"
#include "batch/frames.h"
#include "dataset/field_scan.h"

namespace stoker {

/// What a thread has spent since its figures were last collected.
struct WorkCost {
  Duration read{};
  Duration decode{};
  Duration copy{};
  std::uint64_t bytes = 0;
  /// A part of `read`.
  Duration fetch_wait{};
};

/// Makes samples for any batch. One per thread; it keeps its memory from sample to sample.
class SampleMaker final : private Partners {
 public:
  /// Fills one slot of the batch from the record `index`. `position` names its random choices.
  void make(BatchAssembler& batch, std::size_t slot, std::size_t index, std::uint64_t position);

  /// For the caller's use between samples.
  Scratch<std::uint8_t>& spare_pixels() { return pixels_; }
  /// Whether it still holds the memory of a sample above kLargeSampleBytes.
  bool holds_large_memory() const { return largest_bytes_ > kLargeSampleBytes; }
  void release_memory();

  WorkCost cost;

 private:
  /// One record and its picture.
  struct SampleMemory {
    RecordBuffer record;
    WorkingSample sample;
  };

  const BatchSpec& spec() const { return batch_->spec(); }

  void make_from_record(MadeSample& made);
  void run_and_draw(MadeSample& made);
  void run_and_draw(const RecordView& view, const SampleSeed& seed, MadeSample& made);
  void make_frames(const MadeSample& made);
  void make_frame(const Track& track, const RecordView& stored, const SampleSeed& seed,
                  MadeSample& made);
  void join_tokens(MadeSample& made);
  const RecordView& read_record(const BatchSpec& whole, const Dataset& dataset, std::size_t index,
                                RecordBuffer& buffer);
  void open(const RecordView& view, WorkingSample& sample);
  void collect_cost(SampleMemory& memory);
  SampleSeed seed_of(const MadeSample& made) const;
  WorkingSample& draw_views(const SampleSeed& seed);
  void draw(std::size_t view, WorkingSample& sample);
  void describe(const RecordView& view, WorkingSample& sample, MadeSample& made) const;
  WorkingSample& partner_of(const WorkingSample& sample, int number,
                            const Prepare& prepare) override;
  WorkingSample& make_partner(std::size_t index, SampleSeed seed, std::size_t step,
                              const Prepare& prepare);
  void note_size(std::size_t bytes);

  /// Where the present sample goes.
  BatchAssembler* batch_ = nullptr;
  std::size_t slot_ = 0;

  SampleMemory own_;
  WorkingSample view_;
  /// A record as one track sees it.
  RecordView narrowed_;
  /// The present sample uses the first `partners_used_` of these.
  std::deque<SampleMemory> partners_;
  std::size_t partners_used_ = 0;
  /// Whether each partner is decoded before it is handed over, so that its damage is its own.
  bool decodes_partners_ = false;
  /// For pixels that have yet to become floats.
  Scratch<std::uint8_t> pixels_;
  /// The largest record or picture in the present sample, and in all since the last release.
  std::size_t present_bytes_ = 0;
  std::size_t largest_bytes_ = 0;
};

}  // namespace stoker
