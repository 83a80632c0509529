#include "batch/batch_builder.h"

#include <algorithm>
#include <cstring>

#include "base/streams.h"
#include "batch/buffer_pool.h"
#include "batch/collate.h"
#include "batch/mix.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// So that a dataset that is all damage gives an error.
constexpr int kMaxReplacements = 100;

bool has_geometry(const Record& record) {
  return record.has(fields::kBoxes) || record.has(fields::kSegmentation);
}

}  // namespace

template <class Use>
void BatchBuilder::open(std::size_t index, Workspace::SampleMemory& memory, Workspace& workspace,
                        const Use& use) const {
  std::optional<Timed> reading(workspace.cost.read);
  impl_of(spec_.dataset).with_record(index, memory.record, [&](const RecordView& view) {
    reading.reset();
    workspace.cost.bytes += view.bytes;
    workspace.note_size(view.bytes);
    WorkingSample& sample = memory.sample;
    if (spec_.has_images) {
      sample.open(view.image, view.seek_index, spec_.settings());
      workspace.note_size(sample.output(false).bytes());
    }
    if (spec_.needs_records) {
      Record& record = sample.record() = view.to_record(false, spec_.needs_masks);
      if (spec_.has_images) {
        record.width = sample.width();
        record.height = sample.height();
      }
      if (!spec_.settings().decode.apply_exif && has_geometry(record) &&
          sample.renderer().decoder().shape().orientation != 1) {
        throw DataError("its annotations are for the upright image; turn apply_exif on");
      }
      // The steps and the collation trust these shapes, and a checksum does not vouch for the
      // writer.
      for (const RecordView::Entry& entry : view.entries) {
        const Field& field = *entry.field;
        if ((field.per_box || field.type == FieldType::Masks) && record.has(field.name)) {
          check_field_of(record, field, spec_.settings().schema);
        }
      }
    }
    use(view, sample);
  });
}

class BatchBuilder::OtherSamples final : public Partners {
 public:
  OtherSamples(const BatchBuilder& builder, Slot& slot, Workspace& workspace)
      : builder_(builder), slot_(slot), workspace_(workspace) {}

  WorkingSample& next(Random& random, const std::function<void(WorkingSample&)>& prepare) override {
    const BatchSpec& spec = builder_.spec_;
    for (int attempt = 1;; ++attempt) {
      const std::size_t index = spec.order.index(builder_.epoch_, random.bits());
      try {
        builder_.open(index, workspace_.other, workspace_,
                      [&](const RecordView& /*view*/, WorkingSample& sample) {
                        spec.program.run_for_partner(
                            sample, {spec.order.seed(), builder_.epoch_, random.bits()});
                        prepare(sample);
                      });
        return workspace_.other.sample;
      } catch (const DataError& error) {
        if (!spec.skips || attempt == kMaxReplacements) throw;
        slot_.skipped.push_back({index, error.what()});
      }
    }
  }

 private:
  const BatchBuilder& builder_;
  Slot& slot_;
  Workspace& workspace_;
};

void BatchBuilder::begin(std::uint64_t epoch, std::size_t size) {
  epoch_ = epoch;
  slots_.resize(size);
  views_.assign(spec_.has_images ? spec_.program.views() : 0, {});
}

void BatchBuilder::add(std::size_t slot, std::size_t index, std::uint64_t position,
                       Workspace& workspace) {
  Slot& own = slots_[slot];
  own.index = index;
  own.position = position;
  own.filled = false;
  own.skipped.clear();
  for (std::uint64_t attempt = 1; !own.filled; ++attempt) {
    try {
      fill(slot, workspace);
      own.filled = true;
    } catch (const DataError& error) {
      if (!spec_.skips || attempt == kMaxReplacements) throw;
      own.skipped.push_back({own.index, error.what()});
      if (!spec_.order.shuffled()) break;
      own.index = spec_.order.index(
          epoch_,
          Random{spec_.order.seed(), epoch_, position, attempt, stream::kReplacement}.bits());
    }
  }
  for (Workspace::SampleMemory* memory : {&workspace.own, &workspace.other})
    workspace.cost.decode += memory->sample.renderer().take_decode_time();
  workspace.end_sample();
}

void BatchBuilder::fill(std::size_t slot, Workspace& workspace) {
  Slot& own = slots_[slot];
  open(own.index, workspace.own, workspace, [&](const RecordView& view, WorkingSample& sample) {
    own.key = view.key;
    const BoundPipeline& program = spec_.program;
    const SampleSeed draw{spec_.order.seed(), epoch_, own.position};
    OtherSamples others(*this, own, workspace);
    sample.partners = &others;
    if (spec_.has_images) program.run(sample, draw);
    WorkingSample& last = program.has_views() ? workspace.other.sample : sample;
    for (std::size_t number = views_.size();
         number-- > 0;) {  // so that the first one's record is left
      if (program.has_views()) {
        last.open(sample);
        program.run_view(number, last, draw);
      }
      draw_view(slot, number, last, workspace);
    }
    if (spec_.has_images) own.placement = last.placement();
    if (spec_.needs_records) own.record = std::move(last.record());
    own.label = spec_.needs_records ? own.record.label().value_or(-1) : view.label;
    if (spec_.settings().mix && own.label >= spec_.classes) {
      throw DataError(cat("its label ", own.label, " is not among the ", spec_.classes,
                          " classes to mix; raise that number"));
    }
  });
}

bool BatchBuilder::is_direct(std::size_t view) const {
  const int stride = spec_.settings().stride;
  const CommonSize size = spec_.program.size_of_view(view);
  if (spec_.settings().mix) return false;
  if (size) return size->width % stride == 0 && size->height % stride == 0;
  return slots_.size() == 1 && stride == 1 && !spec_.skips;
}

void BatchBuilder::draw_view(std::size_t slot, std::size_t view, WorkingSample& sample,
                             Workspace& workspace) {
  const Canvas canvas = sample.output(spec_.interleaved);
  if (is_direct(view))
    return deliver(slot, view, canvas, workspace, [&](const Canvas& to) { sample.finish(to); });
  Slot& own = slots_[slot];
  own.memory.resize(views_.size());
  own.waiting.resize(views_.size());
  own.memory[view].trim(std::max<std::size_t>(4 * canvas.bytes(), 1 << 20));
  workspace.note_size(canvas.bytes());
  sample.finish(own.waiting[view] = canvas.in(own.memory[view]));
}

Tensor& BatchBuilder::images(std::size_t view, const Canvas& canvas) {
  const std::lock_guard lock(mutex_);
  Tensor& tensor = views_[view];
  if (!tensor.data) {
    const std::int64_t channels = canvas.channels;
    tensor = allocate_tensor(spec_.allocator, spec_.dtype,
                             {std::ssize(slots_), channels, canvas.height, canvas.width});
    if (canvas.interleaved)
      tensor.strides = {tensor.strides[0], 1, canvas.width * channels, channels};
  }
  return tensor;
}

template <class SampleSeed>
void BatchBuilder::deliver(std::size_t slot, std::size_t view, Canvas canvas, Workspace& workspace,
                           const SampleSeed& draw) {
  auto* out = static_cast<std::uint8_t*>(images(view, canvas).data.get()) +
              slot * canvas.bytes() * size_of(spec_.dtype);
  workspace.note_size(canvas.bytes());
  canvas.data = spec_.dtype == DType::UInt8 ? out : workspace.pixels.get(canvas.bytes());
  draw(canvas);
  if (spec_.dtype == DType::UInt8) return;
  const Timed timed(workspace.cost.copy);
  to_float(canvas, spec_.scaling, spec_.dtype, out);
}

std::vector<std::size_t> BatchBuilder::mix_partners(const std::vector<std::size_t>& filled) const {
  // The copies of a repeated sample stand side by side, so the partner comes from before them all.
  const std::size_t count = filled.size();
  const std::size_t distance = spec_.order.copies_in_a_row();
  std::vector<std::size_t> partners(count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t tried = 0; tried < count; ++tried) {
      partners[i] = (i + count - (distance + tried) % count) % count;
      if (slots_[filled[partners[i]]].index != slots_[filled[i]].index) break;
    }
  }
  return partners;
}

void BatchBuilder::finish_view(std::size_t view, const std::vector<std::size_t>& filled,
                               Workspace& workspace, Batch& batch) {
  const PipelineSettings& settings = spec_.settings();
  const bool direct = is_direct(view);
  const auto waiting = [&](std::size_t i) -> const Canvas& {
    return slots_[filled[i]].waiting[view];
  };
  ImageSize size = spec_.program.size_of_view(view).value_or(ImageSize{1, 1});
  for (std::size_t i = 0; !direct && i < filled.size(); ++i) {
    size = {std::max(size.width, waiting(i).width), std::max(size.height, waiting(i).height)};
  }
  const Canvas largest = canvas_for(
      GeometryPlan(round_up(size.width, settings.stride), round_up(size.height, settings.stride)),
      settings.decode.color, spec_.interleaved);
  Tensor& tensor = images(view, largest);
  tensor.shape[0] = std::ssize(filled);

  std::optional<Mixer> mixer;
  std::vector<std::size_t> partners;
  if (settings.mix) {
    partners = mix_partners(filled);
    const std::uint64_t position = slots_.empty() ? 0 : slots_[0].position;
    mixer.emplace(*settings.mix, largest.width, largest.height,
                  Random{spec_.order.seed(), epoch_, position, stream::kMix});
  }
  for (std::size_t i = 0; i < filled.size(); ++i) {
    if (direct) {
      auto* data = static_cast<std::uint8_t*>(tensor.data.get());
      const std::size_t bytes = tensor.strides[0] * size_of(tensor.dtype);
      if (filled[i] != i) std::memcpy(data + i * bytes, data + filled[i] * bytes, bytes);
      continue;
    }
    deliver(i, view, largest, workspace, [&](const Canvas& to) {
      if (mixer) {
        const Canvas& other = waiting(partners[i]);
        require(waiting(i).bytes() == to.bytes() && other.bytes() == to.bytes(),
                "mix: the images of a batch differ in size; resize them first");
        return mixer->mix(waiting(i), other, to);
      }
      copy_rect(waiting(i), waiting(i).whole(), to, 0, 0);
      fill_around(to, waiting(i).whole(), {});
    });
  }
  if (!mixer || view != 0) return;
  const Tensor hard = std::exchange(
      batch.labels,
      allocate_tensor(spec_.allocator, DType::Float32, {std::ssize(filled), spec_.classes}));
  mixer->mix_labels(hard.values<std::int64_t>(), partners, spec_.classes,
                    batch.labels.values<float>());
}

Batch BatchBuilder::finish(Workspace& workspace) {
  Batch batch;
  try {
    batch = assemble(workspace);
  } catch (const std::bad_alloc&) {
    if (slots_.empty()) throw;
    // The batch is padded to the size of this one.
    const Slot& largest = *std::ranges::max_element(slots_, {}, [](const Slot& slot) {
      return std::int64_t{slot.placement.width} * slot.placement.height;
    });
    throw OutOfMemory(cat(impl_of(spec_.dataset).place_of(largest.index), " (", largest.key,
                          "), the largest in a batch of ", slots_.size()));
  }
  for (Slot& slot : slots_) {
    for (Scratch<std::uint8_t>& memory : slot.memory) memory.trim(kLargeSampleBytes);
  }
  return batch;
}

Batch BatchBuilder::assemble(Workspace& workspace) {
  Batch batch;
  batch.epoch = epoch_;
  std::vector<std::size_t> filled;
  std::vector<Record> records;
  skipped_.clear();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    skipped_.insert(skipped_.end(), slot.skipped.begin(), slot.skipped.end());
    if (!slot.filled) continue;
    filled.push_back(i);
    batch.indices.push_back(slot.index);
    if (spec_.has_images) batch.placements.push_back(slot.placement);
    if (spec_.needs_records) records.push_back(std::move(slot.record));
  }
  if (spec_.has_labels) {
    batch.labels = allocate_tensor(spec_.allocator, DType::Int64, {std::ssize(filled)});
    std::ranges::transform(filled, batch.labels.values<std::int64_t>().begin(),
                           [&](std::size_t i) { return slots_[i].label; });
  }
  for (std::size_t view = 0; view < views_.size(); ++view)
    finish_view(view, filled, workspace, batch);
  if (spec_.has_images) batch.images = views_[0];
  if (spec_.program.has_views()) batch.views = views_;
  views_.clear();
  if (spec_.needs_records) collate_fields(spec_.settings(), records, spec_.allocator, batch);
  if (spec_.keep_records) batch.records = std::move(records);
  return batch;
}

}  // namespace stoker
