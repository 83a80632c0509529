#include "batch/sample_maker.h"

#include <algorithm>

#include "base/errors.h"
#include "base/streams.h"
#include "base/time_sheet.h"
#include "batch/opening.h"

namespace stoker {
namespace {

/// So that a dataset that is all damage gives an error.
constexpr std::uint64_t kMaxReplacements = 100;

/// One draw moves frames alike only if they have one size.
void require_frames_alike(BatchAssembler& batch, std::size_t slot) {
  const BatchSpec& spec = batch.spec();
  for (std::size_t number = 0; number < spec.tracks.size(); ++number) {
    const Track& track = spec.tracks[number];
    std::optional<Size> common;
    for (std::size_t frame = 0; !track.picture.empty() && frame < track.frames; ++frame) {
      const MadeSample& made = batch.track(number).sample(slot * track.frames + frame);
      const Size size{made.placement.source_width, made.placement.source_height};
      if (made.lacks_picture || size == common.value_or(size)) {
        if (!made.lacks_picture) common = size;
        continue;
      }
      throw BadData(cat(impl_of(spec.dataset).describe_record(made.index, made.key),
                        ": the frames of its sequence differ in size; resize them"));
    }
  }
}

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
    } catch (const BadData& error) {
      if (!spec().skips || attempt == kMaxReplacements) throw;
      made.skipped.push_back({spec().table.record_of(made.index), error.what()});
    }
    if (!order.shuffled()) break;  // the batch is then shorter
    Random random{order.seed(), batch.epoch(), position, attempt, stream::kReplacement};
    made.index = order.replacement(batch.epoch(), made.index, random.bits());
  }

  collect_cost(own_);
  for (SampleMemory& partner : partners_) collect_cost(partner);
  if (holds_large_memory() && present_bytes_ < largest_bytes_ / 4) release_memory();
}

void SampleMaker::make_from_record(MadeSample& made) {
  if (spec().table.joined() != nullptr) return join_tokens(made);
  if (!spec().tracks.empty()) {
    make_frames(made);
    made.filled = true;
    return;
  }
  const std::size_t skipped_before = made.skipped.size();
  decodes_partners_ = false;
  try {
    return run_and_draw(made);
  } catch (const BadData&) {
    if (partners_used_ == 0) throw;
  }
  // A partner is decoded along with the sample, so only a second run can tell whose fault it was.
  made.skipped.resize(skipped_before);
  decodes_partners_ = true;
  run_and_draw(made);
}

void SampleMaker::run_and_draw(MadeSample& made) {
  partners_used_ = 0;
  try {
    run_and_draw(read_record(spec(), spec().dataset, made.index, own_.record), seed_of(made), made);
    made.filled = true;
  } catch (...) {
    impl_of(spec().dataset).rethrow_for_record(made.index, own_.record);
  }
}

void SampleMaker::run_and_draw(const RecordView& view, const SampleSeed& seed, MadeSample& made) {
  open(view, own_.sample);
  WorkingSample* finished = &own_.sample;
  if (spec().has_images || spec().settings().whole_records) {
    spec().pipeline.run(own_.sample, seed);
    if (spec().has_images) finished = &draw_views(seed);
  }
  if (!spec().direct_fields.empty()) batch_->copy_fields(slot_, view);
  describe(view, *finished, made);
}

void SampleMaker::make_frames(const MadeSample& made) {
  BatchAssembler& batch = *batch_;
  const std::size_t slot = slot_;
  const BatchSpec& whole = spec();
  const Dataset& records = whole.table.records();
  const SampleSeed seed = seed_of(made);
  std::vector<std::optional<FieldScan>> columns(whole.tracks.size());
  // A record is read only for its pictures, if the columns have the rest.
  auto view_of = [&, last = SIZE_MAX](const Frame& frame) mutable -> const RecordView& {
    const Track& track = whole.tracks[frame.track];
    if (frame.record == last) return own_.record.view;
    if (track.picture.empty() && !whole.held) {
      std::optional<FieldScan>& scan = columns[frame.track];
      const Schema& schema = track.spec->settings().schema;
      const auto is_its = [&schema](const Field& field) {
        return schema.find(field.name) != nullptr;
      };
      if (!scan) scan.emplace(records, is_its, track.spec->keep_records).lead = 0;
      if (scan->read_columns(frame.record)) return scan->view();
    }
    last = frame.record;
    return read_record(whole, records, frame.record, own_.record);
  };
  for (const Frame& frame : frames_of(whole, made.index, seed)) {
    const Track& track = whole.tracks[frame.track];
    batch_ = &batch.track(frame.track);
    slot_ = slot * track.frames + frame.place;
    MadeSample& own = batch_->sample(slot_);
    own.index = made.index;
    own.position = made.position;
    own.is_pad = frame.is_pad;
    try {
      make_frame(track, view_of(frame), track.seed_for(seed), own);
    } catch (...) {
      batch_ = &batch;
      slot_ = slot;
      impl_of(records).rethrow_for_record(frame.record, own_.record);
    }
  }
  batch_ = &batch;
  slot_ = slot;
  require_frames_alike(batch, slot);
}

void SampleMaker::make_frame(const Track& track, const RecordView& stored, const SampleSeed& seed,
                             MadeSample& made) {
  if (track.picture.empty() && !spec().needs_records) {
    made.label = stored.label;
    return batch_->copy_fields(slot_, stored);
  }
  made.lacks_picture = !track.narrow(stored, narrowed_) && track.is_optional;
  if (!made.lacks_picture) return run_and_draw(narrowed_, seed, made);
  const Size size = spec().pipeline.size_of_view(0).value_or(Size{1, 1});
  const Canvas blank = batch_->canvas_for(slot_, 0, size, pixels_);
  std::fill_n(blank.data, blank.bytes(), 0);
  batch_->drawn(slot_, 0, blank);
  made.placement = {};
  made.record = {};
}

SampleSeed SampleMaker::seed_of(const MadeSample& made) const {
  return {spec().order.seed(), batch_->epoch(), made.position, batch_->position(),
          spec().table.patch_of(made.index)};
}

void SampleMaker::join_tokens(MadeSample& made) {
  const Dataset& records = spec().table.records();
  const auto read_one = [&](std::size_t index, const auto& use) {
    try {
      use(read_record(spec(), records, index, own_.record));
    } catch (...) {
      impl_of(records).rethrow_for_record(index, own_.record);
    }
  };
  const auto row_of = [&](std::string_view name) -> std::span<std::int64_t> {
    const std::vector<Field>& fields = spec().settings().schema.fields;
    const auto field = std::ranges::find(fields, name, &Field::name);
    if (spec().needs_records) {
      Value& value = own_.sample.record().fields[field->name] = Array(DType::Int64, field->shape);
      return std::get<Array>(value).values<std::int64_t>();
    }
    const auto bytes = batch_->direct_row(slot_, field - fields.begin());
    return {reinterpret_cast<std::int64_t*>(bytes.data()), bytes.size() / sizeof(std::int64_t)};
  };
  if (spec().needs_records) own_.sample.start({1, 1}, spec().settings());
  spec().table.joined()->join(spec().pieces_of(made.index, batch_->epoch()), std::cref(read_one),
                              std::cref(row_of));
  if (spec().needs_records) {
    made.key = own_.sample.record().key = own_.record.view.key;
    spec().pipeline.run(own_.sample, seed_of(made));
    made.record = std::move(own_.sample.record());
  }
  made.filled = true;
}

const RecordView& SampleMaker::read_record(const BatchSpec& whole, const Dataset& dataset,
                                           std::size_t index, RecordBuffer& buffer) {
  const ReadContext context{.waited = &cost.fetch_wait, .is_sparse = whole.reads_sparsely};
  const HeldRecords* held = whole.held.get();
  const RecordView* view =
      held != nullptr ? held->read_if_held(impl_of(dataset), index, buffer) : nullptr;
  if (view == nullptr) {
    const Charged charged(Charged::kReading);
    const Timed timed(cost.read);
    view = held != nullptr ? &held->read(impl_of(dataset), index, buffer, context)
                           : &impl_of(dataset).read(index, buffer, context);
  }
  cost.bytes += view->bytes;
  note_size(view->bytes);
  return *view;
}

void SampleMaker::open(const RecordView& view, WorkingSample& sample) {
  const Charged charged(Charged::kReading);
  open_sample(view, spec(), sample);
  sample.partners = this;
  if (!spec().has_images) return;
  const ValueSurvey& values = impl_of(spec().dataset).values();
  values.check_image(sample.renderer().decoder(), spec().settings().decode);
  note_size(sample.output(false).bytes());
}

/// A decoder reads the pieces of a large record, and that time counts as reading.
void SampleMaker::collect_cost(SampleMemory& memory) {
  const PieceReader::Work pieces = std::exchange(memory.record.pieces.work, {});
  cost.read += pieces.time;
  cost.bytes += pieces.bytes_read;
  cost.decode += std::max(memory.sample.take_decode_time() - pieces.time, Duration{});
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
    view_.open(own_.sample);
    pipeline.run_view(view, view_, seed);
    draw(view, view_);
  }
  return view_;
}

/// Decodes and resamples whatever the steps have only planned.
void SampleMaker::draw(std::size_t view, WorkingSample& sample) {
  const Size size{sample.width(), sample.height()};
  sample.finish();
  for (std::size_t output = 0; output < spec().outputs.size(); ++output) {
    if (spec().outputs[output].view != view) continue;
    const Canvas canvas = batch_->canvas_for(slot_, output, size, pixels_);
    note_size(canvas.bytes());
    sample.picture(spec().outputs[output].picture).draw(canvas);
    const Timed copying(cost.copy);
    batch_->drawn(slot_, output, canvas);
  }
}

void SampleMaker::describe(const RecordView& view, WorkingSample& sample, MadeSample& made) const {
  made.key = view.key;
  made.label = view.label;
  if (spec().has_images) made.placement = sample.placement();
  if (spec().needs_records) {
    made.record = std::move(sample.record());
    made.label = made.record.label().value_or(-1);
  }
  if (spec().settings().mix && made.label < 0)
    throw BadData("it has no label to mix; leave such records out with the dataset's filter()");
  if (spec().settings().mix && made.label >= spec().classes) {
    throw BadData(cat("its label ", made.label, " is not among the ", spec().classes,
                      " classes to mix; raise that number"));
  }
}

WorkingSample& SampleMaker::partner_of(const WorkingSample& sample, int number,
                                       const Prepare& prepare) {
  const std::size_t used_before = partners_used_;
  for (int attempt = 0;; ++attempt) {
    const SampleSeed seed =
        partner_seed(sample.seed, spec().pipeline.step_at(sample.step), number, attempt);
    const std::size_t index = spec().order.index(seed.epoch, seed.position);
    try {
      return make_partner(index, seed, sample.step, prepare);
    } catch (const BadData& error) {
      if (!spec().skips || !decodes_partners_ || attempt + 1 == kMaxReplacements) throw;
      batch_->sample(slot_).skipped.push_back({spec().table.record_of(index), error.what()});
      partners_used_ = used_before;
    }
  }
}

WorkingSample& SampleMaker::make_partner(std::size_t index, SampleSeed seed, std::size_t step,
                                         const Prepare& prepare) {
  if (partners_used_ == partners_.size()) partners_.emplace_back();
  SampleMemory& memory = partners_[partners_used_++];
  seed.patch = spec().table.patch_of(index);
  try {
    open(read_record(spec(), spec().dataset, index, memory.record), memory.sample);
    spec().pipeline.run(memory.sample, seed, step);
    memory.sample.segmentation_fill.reset();
    prepare(memory.sample);
    if (!decodes_partners_) return memory.sample;
    for (SamplePicture& one : memory.sample.pictures()) one.picture().decode_sources();
    return memory.sample;
  } catch (...) {
    impl_of(spec().dataset).rethrow_for_record(index, memory.record);
  }
}

void SampleMaker::note_size(std::size_t bytes) {
  present_bytes_ = std::max(present_bytes_, bytes);
  largest_bytes_ = std::max(largest_bytes_, bytes);
}

void SampleMaker::release_memory() {
  own_ = {};
  view_ = {};
  partners_.clear();
  pixels_ = {};
  largest_bytes_ = 0;
}

}  // namespace stoker
