#include "batch/batch_assembler.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/streams.h"
#include "batch/buffer_pool.h"
#include "batch/collate.h"
#include "dataset/dataset_impl.h"

namespace stoker {
namespace {

/// The pixel that Normalize brings closest to 0, in the order that fill_rect() takes.
RgbColor color_of_zero(const ScaleAndBias& scaling, const Canvas& canvas) {
  RgbColor color{};
  for (int c = 0; c < canvas.channels; ++c) {
    const long value = std::lround(-scaling.bias[c] / scaling.scale[c]);
    color[canvas.channel_of(c)] = static_cast<int>(std::clamp(value, 0L, 255L));
  }
  return color;
}

/// Clears all but the area of a picture whose values have `bytes` each.
void clear_around(Canvas canvas, Rect area, int bytes) {
  if (canvas.interleaved) bytes *= std::exchange(canvas.channels, 1);
  canvas.interleaved = canvas.bgr = false;
  canvas.width *= bytes;
  area.right *= bytes;
  fill_around(canvas, area, {});
}

}  // namespace

void BatchAssembler::begin(const Cursor& start, std::size_t size) {
  epoch_ = start.epoch;
  position_ = start.position;
  batch_ = {};
  masks_ = {};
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

std::size_t BatchAssembler::lay_out() {
  try {
    gather_rows();
    common_.clear();
    mixers_.clear();
    for (std::size_t view = 0; view < views_.size(); ++view) lay_out_view(view);
    if (spec_.has_images) batch_.images = views_[0];
    if (spec_.pipeline.has_views()) batch_.views = views_;
    if (spec_.needs_records) collate_fields(spec_.settings(), spec_.allocator, batch_);
    masks_ = MaskTensors(spec_.settings(), spec_.allocator, batch_);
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
  bool has_row_work = !masks_.empty();
  for (std::size_t view = 0; view < views_.size(); ++view)
    has_row_work = has_row_work || !is_direct(view);
  return has_row_work ? rows_.size() : 0;
}

void BatchAssembler::gather_rows() {
  batch_.epoch = epoch_;
  rows_.clear();
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    MadeSample& made = sample(slot);
    if (!made.filled) continue;
    rows_.push_back(slot);
    batch_.indices.push_back(spec_.table.record_of(made.index));
    if (spec_.has_images) batch_.placements.push_back(made.placement);
    if (spec_.needs_records) batch_.records.push_back(std::move(made.record));
  }
  if (!spec_.has_labels) return;
  batch_.labels = allocate_tensor(spec_.allocator, DType::Int64, {std::ssize(rows_)});
  std::ranges::transform(rows_, batch_.labels.values<std::int64_t>().begin(),
                         [&](std::size_t slot) { return sample(slot).label; });
}

void BatchAssembler::lay_out_view(std::size_t view) {
  Tensor& tensor = images(view, common_.emplace_back(common_canvas(view)));
  tensor.shape[0] = std::ssize(rows_);
  if (is_direct(view)) close_gaps(tensor);
  if (spec_.settings().mix) prepare_mixing(view);
}

void BatchAssembler::fill_row(std::size_t row, Scratch<std::uint8_t>& spare) {
  for (std::size_t view = 0; view < views_.size(); ++view) {
    if (spec_.settings().mix) {
      mix_row(row, view, spare);
    } else if (!is_direct(view)) {
      pad_row(row, view, spare);
    }
  }
  masks_.paint(row, batch_);
  if (spec_.needs_records && !spec_.keep_records) batch_.records[row] = {};
  spare.trim(kLargeSampleBytes);
}

Batch BatchAssembler::take() {
  views_.clear();
  masks_ = {};
  for (Slot& slot : slots_) {
    for (Scratch<std::uint8_t>& memory : slot.memory) memory.trim(kLargeSampleBytes);
  }
  if (!spec_.keep_records) batch_.records.clear();
  return std::exchange(batch_, {});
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

void BatchAssembler::pad_row(std::size_t row, std::size_t view, Scratch<std::uint8_t>& spare) {
  const bool to_zero = spec_.settings().padding.after_normalize;
  const Canvas& image = slots_[rows_[row]].waiting[view];
  Canvas padded = canvas_in_row(row, view, common_[view], spare);
  copy_rect(image, image.whole(), padded, 0, 0);
  fill_around(padded, image.whole(), to_zero ? color_of_zero(spec_.scaling, padded) : RgbColor{});
  convert_row(row, view, padded);
  if (!to_zero || spec_.dtype == DType::UInt8) return;
  padded.data = row_of(row, view, padded);
  clear_around(padded, image.whole(), static_cast<int>(size_of(spec_.dtype)));
}

void BatchAssembler::prepare_mixing(std::size_t view) {
  const Canvas& common = common_[view];
  for (const std::size_t slot : rows_) {
    require(slots_[slot].waiting[view].bytes() == common.bytes(),
            "mix: the images of a batch differ in size; resize them first");
  }
  const std::uint64_t position = slots_.empty() ? 0 : sample(0).position;
  const Mixer& mixer =
      mixers_.emplace_back(spec_.settings().mix.value_or(steps::Mix{}), common.width, common.height,
                           Random{spec_.order.seed(), epoch_, position, stream::kMix});
  if (view != 0) return;
  partners_ = mix_partners();
  const Tensor hard = batch_.labels;
  batch_.labels =
      allocate_tensor(spec_.allocator, DType::Float32, {std::ssize(rows_), spec_.classes});
  mixer.mix_labels(hard.values<std::int64_t>(), partners_, spec_.classes,
                   batch_.labels.values<float>());
}

void BatchAssembler::mix_row(std::size_t row, std::size_t view, Scratch<std::uint8_t>& spare) {
  const Canvas mixed = canvas_in_row(row, view, common_[view], spare);
  mixers_[view].mix(slots_[rows_[row]].waiting[view], slots_[rows_[partners_[row]]].waiting[view],
                    mixed);
  convert_row(row, view, mixed);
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
