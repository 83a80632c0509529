#include "batch/batch_assembler.h"

#include <algorithm>
#include <cstring>

#include "base/streams.h"
#include "batch/buffer_pool.h"
#include "batch/collate.h"
#include "dataset/dataset_impl.h"

namespace stoker {

void BatchAssembler::begin(std::uint64_t epoch, std::size_t size) {
  epoch_ = epoch;
  slots_.resize(size);
  views_.assign(spec_.has_images ? spec_.pipeline.views() : 0, {});
}

bool BatchAssembler::is_direct(std::size_t view) const {
  const int stride = spec_.settings().stride;
  const CommonSize size = spec_.pipeline.size_of_view(view);
  if (spec_.settings().mix) return false;
  if (size) return size->width % stride == 0 && size->height % stride == 0;
  return slots_.size() == 1 && stride == 1 && !spec_.skips;
}

Canvas BatchAssembler::canvas_for(std::size_t slot, std::size_t view, Canvas canvas,
                                  Scratch<std::uint8_t>& spare) {
  if (is_direct(view)) return canvas_in_row(slot, view, canvas, spare);
  Slot& own = slots_[slot];
  own.memory.resize(views_.size());
  own.waiting.resize(views_.size());
  own.memory[view].trim(std::max<std::size_t>(4 * canvas.bytes(), 1 << 20));
  own.waiting[view] = canvas.in(own.memory[view]);
  return own.waiting[view];
}

void BatchAssembler::drawn(std::size_t slot, std::size_t view, const Canvas& canvas) {
  if (is_direct(view)) convert_row(slot, view, canvas);
}

Tensor& BatchAssembler::images(std::size_t view, const Canvas& canvas) {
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

std::uint8_t* BatchAssembler::row_of(std::size_t row, std::size_t view, const Canvas& canvas) {
  return static_cast<std::uint8_t*>(images(view, canvas).data.get()) +
         row * canvas.bytes() * size_of(spec_.dtype);
}

Canvas BatchAssembler::canvas_in_row(std::size_t row, std::size_t view, Canvas canvas,
                                     Scratch<std::uint8_t>& spare) {
  canvas.data = spec_.dtype == DType::UInt8 ? row_of(row, view, canvas) : spare.get(canvas.bytes());
  return canvas;
}

void BatchAssembler::convert_row(std::size_t row, std::size_t view, const Canvas& canvas) {
  if (spec_.dtype != DType::UInt8)
    to_float(canvas, spec_.scaling, spec_.dtype, row_of(row, view, canvas));
}

Batch BatchAssembler::finish() {
  Batch batch;
  try {
    batch = assemble();
  } catch (const std::bad_alloc&) {
    if (slots_.empty()) throw;
    const auto area = [](const Slot& slot) {
      return std::int64_t{slot.sample.placement.width} * slot.sample.placement.height;
    };
    // The batch is padded to the size of this one.
    const MadeSample& largest = std::ranges::max_element(slots_, {}, area)->sample;
    throw OutOfMemory(cat(impl_of(spec_.dataset).place_of(largest.index, largest.key),
                          ", the largest in a batch of ", slots_.size()));
  }
  pixels_.trim(kLargeSampleBytes);
  for (Slot& slot : slots_) {
    for (Scratch<std::uint8_t>& memory : slot.memory) memory.trim(kLargeSampleBytes);
  }
  return batch;
}

Batch BatchAssembler::assemble() {
  Batch batch;
  batch.epoch = epoch_;
  std::vector<Record> records;
  rows_.clear();
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    MadeSample& made = sample(slot);
    if (!made.filled) continue;
    rows_.push_back(slot);
    batch.indices.push_back(made.index);
    if (spec_.has_images) batch.placements.push_back(made.placement);
    if (spec_.needs_records) records.push_back(std::move(made.record));
  }
  if (spec_.has_labels) {
    batch.labels = allocate_tensor(spec_.allocator, DType::Int64, {std::ssize(rows_)});
    std::ranges::transform(rows_, batch.labels.values<std::int64_t>().begin(),
                           [&](std::size_t slot) { return sample(slot).label; });
  }

  for (std::size_t view = 0; view < views_.size(); ++view) {
    const Canvas common = common_canvas(view);
    Tensor& tensor = images(view, common);
    tensor.shape[0] = std::ssize(rows_);
    if (is_direct(view)) {
      close_gaps(tensor);
    } else if (spec_.settings().mix) {
      mix_view(view, common, batch);
    } else {
      pad_view(view, common);
    }
  }
  if (spec_.has_images) batch.images = views_[0];
  if (spec_.pipeline.has_views()) batch.views = views_;
  views_.clear();

  if (spec_.needs_records) collate_fields(spec_.settings(), records, spec_.allocator, batch);
  if (spec_.keep_records) batch.records = std::move(records);
  return batch;
}

/// A canvas without memory that is large enough for each image of the view.
Canvas BatchAssembler::common_canvas(std::size_t view) const {
  const PipelineSettings& settings = spec_.settings();
  Size size = spec_.pipeline.size_of_view(view).value_or(Size{1, 1});
  if (!is_direct(view)) {
    for (const std::size_t slot : rows_) {
      const Canvas& image = slots_[slot].waiting[view];
      size = {std::max(size.width, image.width), std::max(size.height, image.height)};
    }
  }
  const GeometryPlan whole(round_up(size.width, settings.stride),
                           round_up(size.height, settings.stride));
  return stoker::canvas_for(whole, settings.decode.color, spec_.interleaved);
}

/// Moves the images up over the slots whose records were skipped.
void BatchAssembler::close_gaps(const Tensor& tensor) const {
  auto* data = static_cast<std::uint8_t*>(tensor.data.get());
  const std::size_t bytes = tensor.strides[0] * size_of(tensor.dtype);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row] != row) std::memcpy(data + row * bytes, data + rows_[row] * bytes, bytes);
  }
}

void BatchAssembler::pad_view(std::size_t view, const Canvas& common) {
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const Canvas& image = slots_[rows_[row]].waiting[view];
    const Canvas padded = canvas_in_row(row, view, common, pixels_);
    copy_rect(image, image.whole(), padded, 0, 0);
    fill_around(padded, image.whole(), {});
    convert_row(row, view, padded);
  }
}

void BatchAssembler::mix_view(std::size_t view, const Canvas& common, Batch& batch) {
  const std::uint64_t position = slots_.empty() ? 0 : sample(0).position;
  const Mixer mixer(spec_.settings().mix.value_or(steps::Mix{}), common.width, common.height,
                    Random{spec_.order.seed(), epoch_, position, stream::kMix});
  const std::vector<std::size_t> partners = mix_partners();
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    const Canvas& own = slots_[rows_[row]].waiting[view];
    const Canvas& other = slots_[rows_[partners[row]]].waiting[view];
    require(own.bytes() == common.bytes() && other.bytes() == common.bytes(),
            "mix: the images of a batch differ in size; resize them first");
    const Canvas mixed = canvas_in_row(row, view, common, pixels_);
    mixer.mix(own, other, mixed);
    convert_row(row, view, mixed);
  }
  if (view != 0) return;
  const Tensor hard = batch.labels;
  batch.labels =
      allocate_tensor(spec_.allocator, DType::Float32, {std::ssize(rows_), spec_.classes});
  mixer.mix_labels(hard.values<std::int64_t>(), partners, spec_.classes,
                   batch.labels.values<float>());
}

/// For each row, the row to mix it with.
std::vector<std::size_t> BatchAssembler::mix_partners() const {
  // The copies of a repeated sample stand side by side, so the partner comes from before them all.
  const std::size_t count = rows_.size();
  const std::size_t distance = spec_.order.copies_in_a_row();
  const auto record_in = [&](std::size_t row) { return slots_[rows_[row]].sample.index; };
  std::vector<std::size_t> partners(count);
  for (std::size_t row = 0; row < count; ++row) {
    for (std::size_t tried = 0; tried < count; ++tried) {
      partners[row] = (row + count - (distance + tried) % count) % count;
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
