#include "load/batch_builder.h"

#include <algorithm>
#include <cstring>

#include "augment/annotations.h"
#include "augment/step.h"
#include "load/buffer_pool.h"
#include "load/collate.h"

namespace stoker {
namespace {

bool is_batched_from_records(const Field& field) {
  return field.type == FieldType::Text ||
         (field.type == FieldType::Array && field.name != fields::kLabel);
}

bool has_geometry(const Record& record) {
  return record.has(fields::kBoxes) || record.has(fields::kSegmentation);
}

/// Copies an image to the top left of a larger one, whose rest becomes zero.
void pad(const Canvas& from, const Canvas& to) {
  const int planes = to.interleaved ? 1 : to.channels;
  const std::size_t row = from.bytes() / planes / from.height;
  if (from.bytes() != to.bytes()) std::memset(to.data, 0, to.bytes());
  for (int c = 0; c < planes; ++c) {
    for (int y = 0; y < from.height; ++y) std::memcpy(to.at(c, 0, y), from.at(c, 0, y), row);
  }
}

}  // namespace

Recipe::Recipe(Dataset source, Pipeline steps, const SampleOptions& wanted, Allocator memory)
    : dataset(std::move(source)),
      pipeline(std::move(steps)),
      options(wanted),
      allocator(std::move(memory)),
      dtype(output_dtype(pipeline, options.dtype)),
      affine(affine_of(pipeline)),
      has_images(dataset.schema().find(fields::kImage) != nullptr),
      has_labels(dataset.schema().find(fields::kLabel) != nullptr),
      needs_records(options.keep_records ||
                    std::ranges::any_of(dataset.schema().fields, is_batched_from_records)),
      fixed_size(fixes_size(pipeline)) {
  if (!has_images && !pipeline.steps().empty()) {
    throw UsageError(dataset.path().string() +
                     ": it has no images for the pipeline's steps; use an empty pipeline (decode)");
  }
}

void BatchBuilder::begin(std::uint64_t epoch, std::size_t size) {
  batch_ = {epoch, std::vector<std::size_t>(size)};
  batch_.placements.resize(recipe_.has_images ? size : 0);
  labels_.resize(size);
  records_.resize(recipe_.needs_records ? size : 0);
  direct_ = recipe_.fixed_size || size == 1;
  if (!direct_ && waiting_.size() < size) waiting_.resize(size);
}

void BatchBuilder::add(std::size_t slot, std::size_t index, std::uint64_t position,
                       Workspace& workspace) {
  batch_.indices[slot] = index;
  recipe_.dataset.impl().with_record(index, workspace.record, [&](const RecordView& view) {
    labels_[slot] = view.label;
    if (recipe_.needs_records) records_[slot] = view.to_record(false);
    if (!recipe_.has_images) return;
    const Plan plan = add_image(slot, view, position, workspace);
    if (!recipe_.needs_records) return;

    Record& record = records_[slot];
    if (!recipe_.pipeline.decode().apply_exif && has_geometry(record) &&
        workspace.renderer.decoder().shape().orientation != 1) {
      throw DataError("its annotations are for the upright image; turn apply_exif on");
    }
    if (!recipe_.options.keep_records) {
      record.fields.erase(fields::kMasks);
      record.fields.erase(fields::kSegmentation);
    }
    follow_plan(plan, recipe_.dataset.schema(), true, record);
  });
}

std::uint8_t* BatchBuilder::image_slot(std::size_t slot, const Canvas& canvas) {
  const std::lock_guard lock(mutex_);
  Tensor& images = batch_.images;
  if (!images.data) {
    const std::int64_t channels = canvas.channels;
    images = allocate_tensor(recipe_.allocator, recipe_.dtype,
                             {std::ssize(batch_.indices), channels, canvas.height, canvas.width});
    if (canvas.interleaved)
      images.strides = {images.strides[0], 1, canvas.width * channels, channels};
  }
  return static_cast<std::uint8_t*>(images.data.get()) +
         slot * canvas.bytes() * size_of(images.dtype);
}

template <class Draw>
void BatchBuilder::deliver(std::size_t slot, Canvas canvas, Workspace& workspace,
                           const Draw& draw) {
  std::uint8_t* out = image_slot(slot, canvas);
  canvas.data = recipe_.dtype == DType::UInt8 ? out : workspace.pixels.get(canvas.bytes());
  draw(canvas);
  if (recipe_.dtype != DType::UInt8) to_float(canvas, recipe_.affine, recipe_.dtype, out);
}

Plan BatchBuilder::add_image(std::size_t slot, const RecordView& view, std::uint64_t position,
                             Workspace& workspace) {
  const DecodeOptions& decode = recipe_.pipeline.decode();
  Plan plan = workspace.renderer.open(view.image, view.seek_index, decode.apply_exif);
  plan_sample(recipe_.pipeline, {recipe_.options.seed, batch_.epoch, position}, plan);
  batch_.placements[slot] = plan.placement();

  const auto render = [&](const Canvas& canvas) { workspace.renderer.render(plan, canvas); };
  Canvas canvas = canvas_for(plan, decode.color, recipe_.options.layout == Layout::ChannelsLast);
  if (direct_) {
    deliver(slot, canvas, workspace, render);
  } else {
    canvas.data = waiting_[slot].get(canvas.bytes());
    render(canvas);
  }
  return plan;
}

void BatchBuilder::pad_images(Workspace& workspace) {
  const auto canvas_of = [&](int width, int height) {
    return canvas_for(Plan(width, height), recipe_.pipeline.decode().color,
                      recipe_.options.layout == Layout::ChannelsLast);
  };
  const auto& placements = batch_.placements;
  const Canvas largest = canvas_of(std::ranges::max(placements, {}, &Placement::width).width,
                                   std::ranges::max(placements, {}, &Placement::height).height);
  for (std::size_t slot = 0; slot < placements.size(); ++slot) {
    Canvas own = canvas_of(placements[slot].width, placements[slot].height);
    own.data = waiting_[slot].get(own.bytes());
    deliver(slot, largest, workspace, [&](const Canvas& to) { pad(own, to); });
  }
}

Batch BatchBuilder::finish(Workspace& workspace) {
  if (recipe_.has_images && !direct_) pad_images(workspace);
  if (recipe_.has_labels) {
    batch_.labels = allocate_tensor(recipe_.allocator, DType::Int64, {std::ssize(labels_)});
    std::ranges::copy(labels_, batch_.labels.values<std::int64_t>().begin());
  }
  collate_fields(recipe_.dataset.schema(), records_, recipe_.allocator, batch_);
  if (recipe_.options.keep_records) batch_.records.swap(records_);
  return std::exchange(batch_, {});
}

Batch load_sample(const Dataset& dataset, const Pipeline& pipeline, std::size_t index,
                  const SampleOptions& options, const Allocator& allocator) {
  thread_local Workspace workspace;
  const Recipe recipe(dataset, pipeline, options, allocator ? allocator : recycling_allocator(0));
  BatchBuilder builder(recipe);
  builder.begin(options.epoch, 1);
  builder.add(0, index, index, workspace);
  return builder.finish(workspace);
}

}  // namespace stoker
