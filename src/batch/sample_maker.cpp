#include "batch/sample_maker.h"

#include <algorithm>

#include "base/streams.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// So that a dataset that is all damage gives an error.
constexpr std::uint64_t kMaxReplacements = 100;

}  // namespace

void SampleMaker::make(BatchAssembler& batch, std::size_t slot, std::size_t index,
                       std::uint64_t position) {
  batch_ = &batch;
  slot_ = slot;
  present_bytes_ = 0;
  MadeSample& made = batch.sample(slot);
  made.index = index;
  made.position = position;
  made.filled = false;
  made.skipped.clear();

  const Order::Impl& order = spec().order;
  for (std::uint64_t attempt = 1;; ++attempt) {
    try {
      make_from_record(made);
      break;
    } catch (const DataError& error) {
      if (!spec().skips || attempt == kMaxReplacements) throw;
      made.skipped.push_back({made.index, error.what()});
    }
    if (!order.shuffled()) break;  // the batch is then shorter
    Random random{order.seed(), batch.epoch(), position, attempt, stream::kReplacement};
    made.index = order.replacement(batch.epoch(), made.index, random.bits());
  }

  cost.decode += own_.sample.renderer().take_decode_time();
  cost.decode += other_.sample.renderer().take_decode_time();
  if (holds_large_memory() && present_bytes_ < largest_bytes_ / 4) release_memory();
}

void SampleMaker::make_from_record(MadeSample& made) {
  try {
    read(made.index, own_);
    WorkingSample* finished = &own_.sample;
    if (spec().has_images) {
      const SampleSeed seed{spec().order.seed(), batch_->epoch(), made.position};
      own_.sample.partners = this;
      spec().pipeline.run(own_.sample, seed);
      finished = &draw_views(seed);
    }
    describe(*finished, made);
    made.filled = true;
  } catch (...) {
    impl_of(spec().dataset).rethrow_for_record(made.index, own_.record);
  }
}

/// Reads a record and opens its image, which decodes no pixel of a JPEG yet.
void SampleMaker::read(std::size_t index, SampleMemory& memory) {
  const auto start = Clock::now();
  const RecordView& view = impl_of(spec().dataset).read(index, memory.record);
  cost.read += Clock::now() - start;
  cost.bytes += view.bytes;
  note_size(view.bytes);
  if (spec().has_images) {
    memory.sample.open(view.image, view.seek_index, spec().settings());
    note_size(memory.sample.output(false).bytes());
  }
  if (spec().needs_records) take_annotations(view, memory.sample);
}

void SampleMaker::take_annotations(const RecordView& view, WorkingSample& sample) const {
  const PipelineSettings& settings = spec().settings();
  Record& record = sample.record() = view.to_record(false, spec().needs_masks);
  if (spec().has_images) {
    record.width = sample.width();
    record.height = sample.height();
  }
  const bool has_geometry = record.has(fields::kBoxes) || record.has(fields::kSegmentation);
  const bool lies_turned = sample.renderer().decoder().shape().orientation != 1;
  if (has_geometry && lies_turned && !settings.decode.apply_exif)
    throw DataError("its annotations are for the upright image; turn apply_exif on");
  // The steps and the collation trust these shapes, and a checksum does not vouch for the writer.
  for (const RecordView::Entry& entry : view.entries) {
    const Field& field = *entry.field;
    if ((field.per_box || field.type == FieldType::Masks) && record.has(field.name))
      check_field_of(record, field, settings.schema);
  }
}

/// Returns the sample whose annotations go into the batch, which is the first view's.
WorkingSample& SampleMaker::draw_views(const SampleSeed& seed) {
  const BoundPipeline& pipeline = spec().pipeline;
  if (!pipeline.has_views()) {
    draw(0, own_.sample);
    return own_.sample;
  }
  for (std::size_t drawn = 0; drawn < pipeline.views(); ++drawn) {
    const std::size_t view = pipeline.views() - 1 - drawn;  // the first comes last, and so stays
    other_.sample.open(own_.sample);
    pipeline.run_view(view, other_.sample, seed);
    draw(view, other_.sample);
  }
  return other_.sample;
}

/// Decodes and resamples whatever the steps have only planned.
void SampleMaker::draw(std::size_t view, WorkingSample& sample) {
  const Canvas canvas = batch_->canvas_for(slot_, view, sample.output(spec().interleaved), pixels_);
  note_size(canvas.bytes());
  sample.finish(canvas);
  const Timed copying(cost.copy);
  batch_->drawn(slot_, view, canvas);
}

void SampleMaker::describe(WorkingSample& sample, MadeSample& made) const {
  made.key = own_.record.view.key;
  made.label = own_.record.view.label;
  if (spec().has_images) made.placement = sample.placement();
  if (spec().needs_records) {
    made.record = std::move(sample.record());
    made.label = made.record.label().value_or(-1);
  }
  if (spec().settings().mix && made.label >= spec().classes) {
    throw DataError(cat("its label ", made.label, " is not among the ", spec().classes,
                        " classes to mix; raise that number"));
  }
}

WorkingSample& SampleMaker::next_partner(Random& random, const Prepare& prepare) {
  for (std::uint64_t attempt = 1;; ++attempt) {
    const std::size_t index = spec().order.index(batch_->epoch(), random.bits());
    try {
      make_partner(index, random, prepare);
      return other_.sample;
    } catch (const DataError& error) {
      if (!spec().skips || attempt == kMaxReplacements) throw;
      batch_->sample(slot_).skipped.push_back({index, error.what()});
    }
  }
}

void SampleMaker::make_partner(std::size_t index, Random& random, const Prepare& prepare) {
  try {
    read(index, other_);
    const SampleSeed seed{spec().order.seed(), batch_->epoch(), random.bits()};
    spec().pipeline.run_for_partner(other_.sample, seed);
    prepare(other_.sample);
  } catch (...) {
    impl_of(spec().dataset).rethrow_for_record(index, other_.record);
  }
}

void SampleMaker::note_size(std::size_t bytes) {
  present_bytes_ = std::max(present_bytes_, bytes);
  largest_bytes_ = std::max(largest_bytes_, bytes);
}

void SampleMaker::release_memory() {
  own_ = {};
  other_ = {};
  pixels_ = {};
  largest_bytes_ = 0;
}

}  // namespace stoker
