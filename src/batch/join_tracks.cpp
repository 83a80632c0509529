// How a BatchAssembler makes one batch of those of its tracks.

#include <cstring>

#include "batch/batch_assembler.h"
#include "batch/buffer_pool.h"

namespace stoker {
namespace {

/// Parts the first dimension into samples and their frames.
Tensor with_time_axis(Tensor tensor, const Track& track) {
  if (!track.has_time_axis || !tensor.data) return tensor;
  const auto frames = static_cast<std::int64_t>(track.frames);
  tensor.shape.insert(tensor.shape.begin(), tensor.shape[0] / frames);
  tensor.shape[1] = frames;
  tensor.strides.insert(tensor.strides.begin(), tensor.strides[0] * frames);
  return tensor;
}

Tensor of_first_frames(const Tensor& tensor, std::size_t frames, const Allocator& allocator) {
  Shape shape = tensor.shape;
  shape[0] /= static_cast<std::int64_t>(frames);
  const Tensor firsts = allocate_tensor(allocator, tensor.dtype, shape);
  const std::size_t bytes = tensor.strides[0] * size_of(tensor.dtype);
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    std::memcpy(static_cast<char*>(firsts.data.get()) + row * bytes,
                static_cast<char*>(tensor.data.get()) + row * frames * bytes, bytes);
  }
  return firsts;
}

/// Gives each frame's record the fields of its sample's own.
void join_records(std::vector<Record> of_frames, std::vector<Record>& of_samples) {
  for (std::size_t i = 0; i < of_frames.size() && !of_samples.empty(); ++i) {
    const Record& own = of_samples[i * of_samples.size() / of_frames.size()];
    of_frames[i].fields.insert(own.fields.begin(), own.fields.end());
  }
  of_samples = std::move(of_frames);
}

}  // namespace

std::size_t BatchAssembler::lay_out_tracks() {
  gather_rows();
  bool has_row_work = false;
  for (std::size_t number = 0; number < tracks_.size(); ++number) {
    BatchAssembler& part = *tracks_[number];
    for (std::size_t slot = 0; slot < part.slots_.size(); ++slot)
      part.sample(slot).filled = sample(slot / part.frames_).filled;
    has_row_work = part.lay_out() > 0 || has_row_work;
    join_track(spec_.tracks[number], part);
  }
  const auto target = batch_.fields.find(batch_.target_name);
  if (target != batch_.fields.end()) batch_.target = target->second;
  if (batch_.target_name == fields::kLabel) batch_.target = batch_.labels;
  return has_row_work ? rows_.size() : 0;
}

void BatchAssembler::join_track(const Track& track, BatchAssembler& part) {
  const Batch& made = part.batch_;
  const auto flags_of = [&](const auto& holds) {
    const Tensor flags = allocate_tensor(spec_.allocator, DType::Bool, {std::ssize(part.rows_)});
    std::ranges::transform(part.rows_, flags.values<bool>().begin(),
                           [&](std::size_t slot) { return holds(part.sample(slot)); });
    return with_time_axis(flags, track);
  };
  if (!track.padded.empty())
    batch_.fields[track.padded + "_is_pad"] = flags_of(std::mem_fn(&MadeSample::is_pad));
  if (track.is_optional)
    batch_.fields[track.picture + "_mask"] = flags_of(std::not_fn(&MadeSample::lacks_picture));
  const bool is_of_image = track.picture == fields::kImage;
  for (const PaddedPicture& picture : made.padded) {
    if (is_of_image || picture.view == 0)
      batch_.padded.emplace_back(picture).camera = is_of_image ? "" : track.picture;
  }
  if (!track.picture.empty() && !is_of_image) {
    batch_.fields[track.picture] = with_time_axis(made.images, track);
    for (const auto& [name, tensor] : made.fields)
      batch_.fields[track.picture + "_" + name] = with_time_axis(tensor, track);
    return;
  }
  for (const auto& [name, tensor] : made.fields) {
    const bool is_flat =
        made.box_rows.flat && (name.starts_with("box_offsets") || name == "masks" ||
                               std::ranges::count(made.box_rows.fields, name) > 0 ||
                               tensor.shape[0] != std::ssize(part.rows_));
    batch_.fields[name] = is_flat ? tensor : with_time_axis(tensor, track);
  }
  batch_.texts.insert(made.texts.begin(), made.texts.end());
  if (!made.target_name.empty()) batch_.target_name = made.target_name;
  if (made.labels.data) {
    batch_.labels = is_of_image ? of_first_frames(made.labels, track.frames, spec_.allocator)
                                : with_time_axis(made.labels, track);
  }
  if (track.spec->keep_records && (is_of_image || &part == tracks_[0].get()))
    join_records(made.records, batch_.records);
  if (!is_of_image) return;
  batch_.images = with_time_axis(made.images, track);
  for (const Tensor& view : made.views) batch_.views.push_back(with_time_axis(view, track));
  for (std::size_t row = 0; row < made.placements.size(); row += track.frames)
    batch_.placements.push_back(made.placements[row]);
  batch_.box_rows = made.box_rows;
}

}  // namespace stoker
