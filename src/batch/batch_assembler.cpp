#include "batch/batch_assembler.h"

#include <algorithm>
#include <cstring>

#include "base/streams.h"
#include "batch/buffer_pool.h"
#include "batch/collate.h"
#include "batch/heatmap_tensors.h"
#include "dataset/dataset_impl.h"

namespace stoker {

BatchAssembler::BatchAssembler(const BatchSpec& spec) : spec_(spec), whole_(spec) {
  for (const Track& track : spec.tracks)
    tracks_.push_back(std::make_unique<BatchAssembler>(spec, track));
}

void BatchAssembler::begin(const Cursor& start, std::size_t size) {
  epoch_ = start.epoch;
  position_ = start.position;
  batch_ = {};
  masks_ = {};
  patches_ = {};
  slots_.resize(size);
  tensors_.assign(spec_.outputs.size(), {});
  has_direct_tensors_ = false;
  for (const auto& track : tracks_) track->begin(start, size * track->frames_);
}

bool BatchAssembler::is_direct(std::size_t output) const {
  const int stride = spec_.settings().stride;
  const CommonSize size = spec_.pipeline.size_of_view(view_of(output));
  if (spec_.settings().mix || spec_.settings().patches) return false;
  if (size) return size->width % stride == 0 && size->height % stride == 0;
  return slots_.size() == 1 && stride == 1 && !spec_.skips;
}

Canvas BatchAssembler::canvas_for(std::size_t slot, std::size_t output, Size size,
                                  Scratch<std::uint8_t>& spare) {
  const Canvas canvas = spec_.outputs[output].canvas(size);
  if (is_direct(output)) return canvas_in_row(slot, output, canvas, spare);
  Slot& own = slots_[slot];
  own.memory.resize(tensors_.size());
  own.waiting.resize(tensors_.size());
  own.memory[output].trim(std::max<std::size_t>(4 * canvas.bytes(), 1 << 20));
  own.waiting[output] = canvas.in(own.memory[output]);
  return own.waiting[output];
}

void BatchAssembler::drawn(std::size_t slot, std::size_t output, const Canvas& canvas) {
  const Output& form = spec_.outputs[output];
  if (is_direct(output) && form.converts()) form.convert(canvas, row_of(slot, output, canvas));
}

Tensor& BatchAssembler::images(std::size_t output, const Canvas& canvas) {
  const std::lock_guard lock(mutex_);
  Tensor& tensor = tensors_[output];
  if (!tensor.data) {
    const std::int64_t channels = canvas.channels;
    tensor = allocate_tensor(whole_.allocator, spec_.outputs[output].dtype(),
                             {std::ssize(slots_), channels, canvas.height, canvas.width});
    if (spec_.outputs[output].interleaved())
      tensor.strides = {tensor.strides[0], 1, canvas.width * channels, channels};
  }
  return tensor;
}

std::uint8_t* BatchAssembler::row_of(std::size_t row, std::size_t output, const Canvas& canvas) {
  return static_cast<std::uint8_t*>(images(output, canvas).data.get()) +
         row * canvas.pixels() * canvas.channels * size_of(spec_.outputs[output].dtype());
}

Canvas BatchAssembler::canvas_in_row(std::size_t row, std::size_t output, Canvas canvas,
                                     Scratch<std::uint8_t>& spare) {
  canvas.data =
      spec_.outputs[output].converts() ? spare.get(canvas.bytes()) : row_of(row, output, canvas);
  return canvas;
}

const std::vector<Tensor>& BatchAssembler::direct_tensors() {
  if (has_direct_tensors_.load(std::memory_order_acquire)) return direct_tensors_;
  const std::lock_guard lock(mutex_);
  if (has_direct_tensors_) return direct_tensors_;
  direct_tensors_.clear();
  for (const Field& field : spec_.direct_fields) {
    Shape shape = field.shape;
    shape.insert(shape.begin(), std::ssize(slots_));
    direct_tensors_.push_back(allocate_tensor(whole_.allocator, field.dtype, std::move(shape)));
  }
  has_direct_tensors_.store(true, std::memory_order_release);
  return direct_tensors_;
}

std::span<std::uint8_t> BatchAssembler::direct_row(std::size_t slot, std::size_t field) {
  const Tensor& tensor = direct_tensors()[field];
  const std::size_t bytes = tensor.strides[0] * size_of(tensor.dtype);
  return {static_cast<std::uint8_t*>(tensor.data.get()) + slot * bytes, bytes};
}

void BatchAssembler::copy_fields(std::size_t slot, const RecordView& view) {
  // Unless parts differ, the entries come in the order of the fields.
  const RecordView::Entry* const end = view.entries.data() + view.entries.size();
  const RecordView::Entry* entry = view.entries.data();
  for (std::size_t i = 0; i < spec_.direct_fields.size(); ++i, ++entry) {
    const Field& field = spec_.direct_fields[i];
    if (entry == end || entry->field->name != field.name) entry = view.find(field.name);
    const std::span<std::uint8_t> row = direct_row(slot, i);
    if (entry == nullptr || entry->payload.size() != row.size())
      throw BadData(cat("its field '", field.name,
                        "' does not have the schema's shape; pack the dataset again"));
    std::copy_n(entry->payload.front().data(), row.size(), row.data());
  }
}

std::size_t BatchAssembler::lay_out() {
  if (!tracks_.empty()) return lay_out_tracks();
  try {
    gather_rows();
    common_.clear();
    mixers_.clear();
    for (std::size_t output = 0; output < tensors_.size(); ++output) lay_out_output(output);
    for (std::size_t i = 0; i < spec_.direct_fields.size(); ++i) {
      Tensor& tensor = batch_.fields[spec_.direct_fields[i].name] = direct_tensors()[i];
      tensor.shape[0] = std::ssize(rows_);
      if (tensor.size() > 0) close_gaps(tensor);
    }
    if (spec_.needs_records) collate_fields(spec_.settings(), whole_.allocator, batch_);
    masks_ = MaskTensors(spec_.settings(), whole_.allocator, batch_);
    if (const auto& patches = spec_.settings().patches)
      patches_ = PatchTensors(*patches, spec_, batch_);
    has_row_work_ = allocate_heatmaps(spec_.settings(), whole_.allocator, batch_);
    spec_.target.mark(batch_);
  } catch (const std::bad_alloc&) {
    if (slots_.empty()) throw;
    const auto area = [](const Slot& slot) {
      return std::int64_t{slot.sample.placement.width} * slot.sample.placement.height;
    };
    // The batch is padded to the size of this one.
    const MadeSample& largest = std::ranges::max_element(slots_, {}, area)->sample;
    throw OutOfMemory(cat(impl_of(whole_.dataset).describe_record(largest.index, largest.key),
                          ", the largest in a batch of ", slots_.size()));
  }
  has_row_work_ = has_row_work_ || !masks_.empty();
  for (std::size_t output = 0; output < tensors_.size(); ++output)
    has_row_work_ = has_row_work_ || !is_direct(output);
  return has_row_work_ ? rows_.size() : 0;
}

void BatchAssembler::gather_rows() {
  batch_.epoch = epoch_;
  rows_.clear();
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    MadeSample& made = sample(slot);
    if (!made.filled) continue;
    rows_.push_back(slot);
    batch_.indices.push_back(&spec_ == &whole_ ? spec_.table.record_of(made.index) : made.index);
    if (spec_.has_images) batch_.placements.push_back(made.placement);
    if (spec_.needs_records) batch_.records.push_back(std::move(made.record));
  }
  if (!spec_.has_labels) return;
  batch_.labels = allocate_tensor(whole_.allocator, DType::Int64, {std::ssize(rows_)});
  std::ranges::transform(rows_, batch_.labels.values<std::int64_t>().begin(),
                         [&](std::size_t slot) { return sample(slot).label; });
}

void BatchAssembler::lay_out_output(std::size_t output) {
  if (spec_.settings().patches) return;
  Tensor& tensor = images(output, common_.emplace_back(common_canvas(output)));
  tensor.shape[0] = std::ssize(rows_);
  if (is_direct(output)) close_gaps(tensor);
  if (spec_.settings().mix) prepare_mixing(output);
  const std::size_t picture = spec_.outputs[output].picture;
  for (std::size_t row = 0; picture == 0 && !is_direct(output) && row < rows_.size(); ++row) {
    const Canvas& own = slots_[rows_[row]].waiting[output];
    if (own.width < common_[output].width || own.height < common_[output].height)
      batch_.padded.push_back({"", view_of(output), row, own.width, own.height});
  }
  if (output == 0) batch_.images = tensor;
  if (picture == 0 && spec_.pipeline.has_views()) batch_.views.push_back(tensor);
  if (picture > 0) batch_.fields[spec_.settings().pictures[picture].name] = tensor;
}

void BatchAssembler::fill_row(std::size_t row, Scratch<std::uint8_t>& spare) {
  for (const auto& track : tracks_) {
    for (std::size_t frame = 0; track->has_row_work_ && frame < track->frames_; ++frame)
      track->fill_row(row * track->frames_ + frame, spare);
  }
  if (!tracks_.empty()) return;
  for (std::size_t output = 0; output < tensors_.size(); ++output) {
    if (spec_.settings().mix) {
      mix_row(row, output, spare);
    } else if (spec_.settings().patches) {
      patches_.cut(row, slots_[rows_[row]].waiting[output], spare);
    } else if (!is_direct(output)) {
      pad_row(row, output, spare);
    }
  }
  masks_.paint(row, batch_);
  draw_heatmaps(spec_.settings(), row, batch_);
  if (spec_.needs_records && !spec_.keep_records) batch_.records[row] = {};
  spare.trim(kLargeSampleBytes);
}

Batch BatchAssembler::take() {
  for (const auto& track : tracks_) track->take();
  tensors_.clear();
  direct_tensors_.clear();
  masks_ = {};
  patches_ = {};
  for (Slot& slot : slots_) {
    for (Scratch<std::uint8_t>& memory : slot.memory) memory.trim(kLargeSampleBytes);
  }
  if (!spec_.keep_records && tracks_.empty()) batch_.records.clear();
  return std::exchange(batch_, {});
}

/// A canvas without memory that is large enough for each image of the output.
Canvas BatchAssembler::common_canvas(std::size_t output) const {
  const PipelineSettings& settings = spec_.settings();
  Size size =
      spec_.pipeline.size_of_view(view_of(output)).value_or(Size{settings.grid, settings.grid});
  if (!is_direct(output)) {
    for (const std::size_t slot : rows_) {
      const Canvas& image = slots_[slot].waiting[view_of(output)];
      size = {std::max(size.width, image.width), std::max(size.height, image.height)};
    }
  }
  return spec_.outputs[output].canvas(
      {round_up(size.width, settings.stride), round_up(size.height, settings.stride)});
}

/// Moves the images up over the slots whose records were skipped.
void BatchAssembler::close_gaps(const Tensor& tensor) const {
  auto* data = static_cast<std::uint8_t*>(tensor.data.get());
  const std::size_t bytes = tensor.strides[0] * size_of(tensor.dtype);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row] != row) std::memcpy(data + row * bytes, data + rows_[row] * bytes, bytes);
  }
}

void BatchAssembler::pad_row(std::size_t row, std::size_t output, Scratch<std::uint8_t>& spare) {
  const Canvas padded = canvas_in_row(row, output, common_[output], spare);
  spec_.outputs[output].pad(slots_[rows_[row]].waiting[output], padded,
                            spec_.settings().padding.after_normalize, row_of(row, output, padded));
}

void BatchAssembler::prepare_mixing(std::size_t output) {
  const Canvas& common = common_[output];
  for (const std::size_t slot : rows_) {
    require(slots_[slot].waiting[output].bytes() == common.bytes(),
            "mix: the images of a batch differ in size; resize them first");
  }
  const std::uint64_t position = slots_.empty() ? 0 : sample(0).position;
  Random random{whole_.order.seed(), epoch_, position, stream::kMix};
  const steps::Mix step = spec_.settings().mix.value_or(steps::Mix{});
  std::vector<Mixer>& mixers = mixers_.emplace_back();
  for (std::size_t row = 0; row < rows_.size(); ++row)
    mixers.push_back(row == 0 || (step.per_sample && row % frames_ == 0)
                         ? Mixer(step, common.width, common.height, epoch_, random)
                         : Mixer(mixers.back()));
  if (output != 0) return;
  partners_ = mix_partners();
  const Tensor hard = batch_.labels;
  batch_.labels =
      allocate_tensor(whole_.allocator, DType::Float32, {std::ssize(rows_), spec_.classes});
  const auto labels = hard.values<std::int64_t>();
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    mixers[row].mix_labels(
        labels[row], labels[partners_[row]],
        batch_.labels.values<float>().subspan(row * spec_.classes, spec_.classes));
  }
}

void BatchAssembler::mix_row(std::size_t row, std::size_t output, Scratch<std::uint8_t>& spare) {
  const Canvas mixed = canvas_in_row(row, output, common_[output], spare);
  mixers_[output][row].mix(slots_[rows_[row]].waiting[output],
                           slots_[rows_[partners_[row]]].waiting[output], mixed);
  spec_.outputs[output].convert(mixed, row_of(row, output, mixed));
}

/// For each row, the row to mix it with.
std::vector<std::size_t> BatchAssembler::mix_partners() const {
  // The copies of a repeated sample stand side by side, so the partner comes from before them all.
  const std::size_t count = rows_.size();
  const std::size_t distance = whole_.order.copies_in_a_row();
  const auto record_in = [&](std::size_t row) { return slots_[rows_[row]].sample.index; };
  std::vector<std::size_t> partners(count);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t tried = 0; tried < count; ++tried) {
      partners[row] = (row + count - (distance + tried) * frames_ % count) % count;
      if (record_in(partners[row]) != record_in(row)) break;
    }
  }
  return partners;
}

std::vector<Skipped> BatchAssembler::skipped() const {
  std::vector<Skipped> all;
  for (const Slot& slot : slots_)
    all.insert(all.end(), slot.sample.skipped.begin(), slot.sample.skipped.end());
  return all;
}

}  // namespace stoker
