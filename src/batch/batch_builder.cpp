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
void BatchBuilder::open(std::size_t index, Workspace::Desk& desk, Workspace& workspace,
                        const Use& use) const {
  std::optional<Timed> reading(workspace.effort.read);
  impl_of(recipe_.dataset).with_record(index, desk.record, [&](const RecordView& view) {
    reading.reset();
    workspace.effort.bytes += view.bytes;
    workspace.note_size(view.bytes);
    Draft& draft = desk.draft;
    if (recipe_.has_images) {
      draft.open(view.image, view.seek_index, recipe_.settings());
      workspace.note_size(draft.output(false).bytes());
    }
    if (recipe_.needs_records) {
      Record& record = draft.record() = view.to_record(false, recipe_.needs_masks);
      if (recipe_.has_images) {
        record.width = draft.width();
        record.height = draft.height();
      }
      if (!recipe_.settings().decode.apply_exif && has_geometry(record) &&
          draft.renderer().decoder().shape().orientation != 1) {
        throw DataError("its annotations are for the upright image; turn apply_exif on");
      }
      // The steps and the collation trust these shapes, and a checksum does not vouch for the
      // writer.
      for (const RecordView::Entry& entry : view.entries) {
        const Field& field = *entry.field;
        if ((field.per_box || field.type == FieldType::Masks) && record.has(field.name)) {
          check_field_of(record, field, recipe_.settings().schema);
        }
      }
    }
    use(view, draft);
  });
}

class BatchBuilder::OtherSamples final : public Partners {
 public:
  OtherSamples(const BatchBuilder& builder, Slot& slot, Workspace& workspace)
      : builder_(builder), slot_(slot), workspace_(workspace) {}

  Draft& next(Random& random, const std::function<void(Draft&)>& prepare) override {
    const Recipe& recipe = builder_.recipe_;
    for (int attempt = 1;; ++attempt) {
      const std::size_t index = recipe.order.index(builder_.epoch_, random.bits());
      try {
        builder_.open(index, workspace_.other, workspace_,
                      [&](const RecordView& /*view*/, Draft& draft) {
                        recipe.program.run_for_partner(
                            draft, {recipe.order.seed(), builder_.epoch_, random.bits()});
                        prepare(draft);
                      });
        return workspace_.other.draft;
      } catch (const DataError& error) {
        if (!recipe.skips || attempt == kMaxReplacements) throw;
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
  views_.assign(recipe_.has_images ? recipe_.program.views() : 0, {});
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
      if (!recipe_.skips || attempt == kMaxReplacements) throw;
      own.skipped.push_back({own.index, error.what()});
      if (!recipe_.order.shuffled()) break;
      own.index = recipe_.order.index(
          epoch_,
          Random{recipe_.order.seed(), epoch_, position, attempt, stream::kReplacement}.bits());
    }
  }
  for (Workspace::Desk* desk : {&workspace.own, &workspace.other})
    workspace.effort.decode += desk->draft.renderer().take_decode_time();
  workspace.end_sample();
}

void BatchBuilder::fill(std::size_t slot, Workspace& workspace) {
  Slot& own = slots_[slot];
  open(own.index, workspace.own, workspace, [&](const RecordView& view, Draft& draft) {
    own.key = view.key;
    const Program& program = recipe_.program;
    const Draw draw{recipe_.order.seed(), epoch_, own.position};
    OtherSamples others(*this, own, workspace);
    draft.partners = &others;
    if (recipe_.has_images) program.run(draft, draw);
    Draft& last = program.has_views() ? workspace.other.draft : draft;
    for (std::size_t number = views_.size();
         number-- > 0;) {  // so that the first one's record is left
      if (program.has_views()) {
        last.open(draft);
        program.run_view(number, last, draw);
      }
      draw_view(slot, number, last, workspace);
    }
    if (recipe_.has_images) own.placement = last.placement();
    if (recipe_.needs_records) own.record = std::move(last.record());
    own.label = recipe_.needs_records ? own.record.label().value_or(-1) : view.label;
    if (recipe_.settings().mix && own.label >= recipe_.classes) {
      throw DataError(cat("its label ", own.label, " is not among the ", recipe_.classes,
                          " classes to mix; raise that number"));
    }
  });
}

bool BatchBuilder::is_direct(std::size_t view) const {
  const int stride = recipe_.settings().stride;
  const CommonSize size = recipe_.program.size_of_view(view);
  if (recipe_.settings().mix) return false;
  if (size) return size->width % stride == 0 && size->height % stride == 0;
  return slots_.size() == 1 && stride == 1 && !recipe_.skips;
}

void BatchBuilder::draw_view(std::size_t slot, std::size_t view, Draft& draft,
                             Workspace& workspace) {
  const Canvas canvas = draft.output(recipe_.interleaved);
  if (is_direct(view))
    return deliver(slot, view, canvas, workspace, [&](const Canvas& to) { draft.finish(to); });
  Slot& own = slots_[slot];
  own.memory.resize(views_.size());
  own.waiting.resize(views_.size());
  own.memory[view].trim(std::max<std::size_t>(4 * canvas.bytes(), 1 << 20));
  workspace.note_size(canvas.bytes());
  draft.finish(own.waiting[view] = canvas.in(own.memory[view]));
}

Tensor& BatchBuilder::images(std::size_t view, const Canvas& canvas) {
  const std::lock_guard lock(mutex_);
  Tensor& tensor = views_[view];
  if (!tensor.data) {
    const std::int64_t channels = canvas.channels;
    tensor = allocate_tensor(recipe_.allocator, recipe_.dtype,
                             {std::ssize(slots_), channels, canvas.height, canvas.width});
    if (canvas.interleaved)
      tensor.strides = {tensor.strides[0], 1, canvas.width * channels, channels};
  }
  return tensor;
}

template <class Draw>
void BatchBuilder::deliver(std::size_t slot, std::size_t view, Canvas canvas, Workspace& workspace,
                           const Draw& draw) {
  auto* out = static_cast<std::uint8_t*>(images(view, canvas).data.get()) +
              slot * canvas.bytes() * size_of(recipe_.dtype);
  workspace.note_size(canvas.bytes());
  canvas.data = recipe_.dtype == DType::UInt8 ? out : workspace.pixels.get(canvas.bytes());
  draw(canvas);
  if (recipe_.dtype == DType::UInt8) return;
  const Timed timed(workspace.effort.copy);
  to_float(canvas, recipe_.affine, recipe_.dtype, out);
}

std::vector<std::size_t> BatchBuilder::mix_partners(const std::vector<std::size_t>& filled) const {
  // The copies of a repeated sample stand side by side, so the partner comes from before them all.
  const std::size_t count = filled.size();
  const std::size_t distance = recipe_.order.copies_in_a_row();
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
  const Settings& settings = recipe_.settings();
  const bool direct = is_direct(view);
  const auto waiting = [&](std::size_t i) -> const Canvas& {
    return slots_[filled[i]].waiting[view];
  };
  ImageSize size = recipe_.program.size_of_view(view).value_or(ImageSize{1, 1});
  for (std::size_t i = 0; !direct && i < filled.size(); ++i) {
    size = {std::max(size.width, waiting(i).width), std::max(size.height, waiting(i).height)};
  }
  const Canvas largest = canvas_for(
      Plan(round_up(size.width, settings.stride), round_up(size.height, settings.stride)),
      settings.decode.color, recipe_.interleaved);
  Tensor& tensor = images(view, largest);
  tensor.shape[0] = std::ssize(filled);

  std::optional<Mixer> mixer;
  std::vector<std::size_t> partners;
  if (settings.mix) {
    partners = mix_partners(filled);
    const std::uint64_t position = slots_.empty() ? 0 : slots_[0].position;
    mixer.emplace(*settings.mix, largest.width, largest.height,
                  Random{recipe_.order.seed(), epoch_, position, stream::kMix});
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
      allocate_tensor(recipe_.allocator, DType::Float32, {std::ssize(filled), recipe_.classes}));
  mixer->mix_labels(hard.values<std::int64_t>(), partners, recipe_.classes,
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
    throw OutOfMemory(cat(impl_of(recipe_.dataset).place_of(largest.index), " (", largest.key,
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
    if (recipe_.has_images) batch.placements.push_back(slot.placement);
    if (recipe_.needs_records) records.push_back(std::move(slot.record));
  }
  if (recipe_.has_labels) {
    batch.labels = allocate_tensor(recipe_.allocator, DType::Int64, {std::ssize(filled)});
    std::ranges::transform(filled, batch.labels.values<std::int64_t>().begin(),
                           [&](std::size_t i) { return slots_[i].label; });
  }
  for (std::size_t view = 0; view < views_.size(); ++view)
    finish_view(view, filled, workspace, batch);
  if (recipe_.has_images) batch.images = views_[0];
  if (recipe_.program.has_views()) batch.views = views_;
  views_.clear();
  if (recipe_.needs_records) collate_fields(recipe_.settings(), records, recipe_.allocator, batch);
  if (recipe_.keep_records) batch.records = std::move(records);
  return batch;
}

}  // namespace stoker
