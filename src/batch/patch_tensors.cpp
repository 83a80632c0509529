#include "batch/patch_tensors.h"

#include <cstring>

#include "batch/buffer_pool.h"

namespace stoker {
namespace {

constexpr const char* kGrid = "image_grid_thw";
constexpr const char* kCoordinates = "patch_coord";
constexpr const char* kValid = "patch_valid";

std::int64_t padded_length(std::vector<int> lengths, std::int64_t longest) {
  std::erase_if(lengths, [&](int length) { return length < longest; });
  return lengths.empty() ? longest : std::ranges::min(lengths);
}

}  // namespace

void PatchTensors::check(const BoundPipeline& pipeline) {
  const PipelineSettings& settings = pipeline.settings();
  const auto refuse = [](bool has_it, std::string_view what) {
    if (has_it)
      throw UsageError(
          cat("format_patches cannot be combined with ", what, "; leave one of them out"));
  };
  refuse(pipeline.has_views(), "views");
  refuse(settings.mix.has_value(), "mix");
  refuse(settings.pictures.size() > 1, "layers");
  refuse(settings.masks.instances, "masks");
  refuse(settings.padding.pixel_mask, "a pixel mask");
  refuse(!settings.image_format().samples.is_plain(), "other samples than 8-bit grey or RGB");
  for (const char* name : {fields::kSegmentation, kGrid, kCoordinates, kValid})
    refuse(settings.schema.find(name) != nullptr, cat("the field '", name, "'"));
}

PatchTensors::PatchTensors(const steps::FormatPatches& step, const BatchSpec& spec, Batch& batch)
    : step_(&step), output_(spec.outputs.data()), starts_{0} {
  const std::int64_t rows = std::ssize(batch.placements);
  const Tensor& grid = batch.fields[kGrid] =
      allocate_tensor(spec.allocator, DType::Int64, {rows, 3});
  auto counts = grid.values<std::int64_t>().begin();
  std::int64_t longest = 0;
  for (const Placement& one : batch.placements) {
    const int unit = step.patch * step.merge;
    if (one.width % unit != 0 || one.height % unit != 0) {
      throw UsageError(cat("format_patches: an image is ", one.width, "x", one.height,
                           ", and its sides must be multiples of ", unit,
                           "; use resize_to_pixels or resize_to_patches before it"));
    }
    const std::int64_t down = one.height / step.patch;
    const std::int64_t across = one.width / step.patch;
    counts = std::ranges::copy(std::array<std::int64_t, 3>{1, down, across}, counts).out;
    starts_.push_back(starts_.back() + down * across);
    longest = std::max(longest, down * across);
  }
  const std::int64_t values = std::int64_t{step.patch} * step.patch * step.frames *
                              spec.settings().image_format().samples.channels;
  const std::int64_t length = padded_length(step.lengths, longest);
  const Shape shape = step.packed ? Shape{starts_.back(), values} : Shape{rows, length, values};
  batch.images = patches_ = allocate_tensor(spec.allocator, output_->dtype(), shape);
  if (step.packed) return;
  for (std::int64_t row = 0; row <= rows; ++row) starts_[row] = row * length;
  add_coordinates(spec.allocator, batch);
}

template <class Visit>
void PatchTensors::for_each_patch(int width, int height, const Visit& visit) const {
  const int merge = step_->merge;
  std::int64_t number = 0;
  for (int top = 0; top < height / step_->patch; top += merge) {
    for (int left = 0; left < width / step_->patch; left += merge) {
      for (int i = 0; i < merge * merge; ++i) visit(number++, top + i / merge, left + i % merge);
    }
  }
}

void PatchTensors::add_coordinates(const Allocator& allocator, Batch& batch) const {
  const Shape& shape = patches_.shape;
  batch.fields[kCoordinates] = allocate_tensor(allocator, DType::Int64, {shape[0], shape[1], 2});
  batch.fields[kValid] = allocate_tensor(allocator, DType::Bool, {shape[0], shape[1]});
  const auto coordinates = batch.fields[kCoordinates].values<std::int64_t>();
  const auto valid = batch.fields[kValid].values<bool>();
  std::ranges::fill(coordinates, 0);
  std::ranges::fill(valid, false);
  for (std::size_t row = 0; row < batch.placements.size(); ++row) {
    const Placement& one = batch.placements[row];
    for_each_patch(one.width, one.height, [&](std::int64_t number, int y, int x) {
      const std::int64_t place = starts_[row] + number;
      coordinates[2 * place] = y;
      coordinates[2 * place + 1] = x;
      valid[place] = true;
    });
  }
}

void PatchTensors::cut(std::size_t row, const Canvas& image, Scratch<std::uint8_t>& spare) const {
  Canvas values = image;
  values.sample_bytes = static_cast<int>(size_of(patches_.dtype));
  if (output_->converts()) {
    values = values.in(spare);
    output_->convert(image, values.data);
  }
  const int side = step_->patch;
  const int planes = values.interleaved ? 1 : values.channels;
  const auto line = static_cast<std::size_t>(side) * values.sample_bytes * values.channels / planes;
  const auto start_of = [&](std::size_t number) {
    return static_cast<std::uint8_t*>(patches_.data.get()) +
           starts_[number] * patches_.shape.back() * values.sample_bytes;
  };
  std::uint8_t* out = start_of(row);
  for_each_patch(image.width, image.height, [&](std::int64_t /*number*/, int y, int x) {
    for (int copy = 0; copy < planes * step_->frames; ++copy) {
      for (int i = 0; i < side; ++i, out += line)
        std::memcpy(out, values.at(copy / step_->frames, x * side, y * side + i), line);
    }
  });
  std::fill(out, start_of(row + 1), 0);
}

}  // namespace stoker
