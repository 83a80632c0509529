#include "base/errors.h"
#include "tensors.h"

namespace stoker {

TorchBatch to_torch(Batch batch) {
  TorchBatch out;
  out.epoch = batch.epoch;
  out.indices = std::move(batch.indices);
  out.texts = std::move(batch.texts);
  out.target_name = std::move(batch.target_name);
  out.placements = std::move(batch.placements);
  out.records = std::move(batch.records);
  out.box_rows = std::move(batch.box_rows);
  out.data = to_torch(batch.images);
  out.labels = to_torch(batch.labels);
  for (const Tensor& view : batch.views)
    out.views.push_back(out.views.empty() ? out.data : to_torch(view));
  for (const auto& [name, tensor] : batch.fields) out.fields[name] = to_torch(tensor);
  link_target(out);
  return out;
}

void link_target(TorchBatch& batch) {
  const auto field = batch.fields.find(batch.target_name);
  if (batch.target_name == fields::kLabel) batch.target = batch.labels;
  if (field != batch.fields.end()) batch.target = field->second;
}

const torch::Tensor& TorchBatch::operator[](std::string_view name) const {
  return tensor_named(name, data.defined() ? &data : nullptr, labels.defined() ? &labels : nullptr);
}

TorchBatch TorchBatch::to(torch::Device device, bool non_blocking) const {
  TorchBatch moved = *this;
  const auto move = [&](const torch::Tensor& tensor) {
    return tensor.to(device, tensor.scalar_type(), non_blocking);
  };
  // The caller may have put other tensors in place of the target or the first view.
  std::map<const void*, torch::Tensor> copies;
  const auto move_once = [&](torch::Tensor& tensor) {
    if (!tensor.defined()) return;
    const auto [copy, is_new] = copies.try_emplace(tensor.unsafeGetTensorImpl());
    if (is_new) copy->second = move(tensor);
    tensor = copy->second;
  };
  for_each_tensor(moved, move_once);
  move_once(moved.target);
  if (!moved.views.empty()) move_once(moved.views[0]);
  return moved;
}

std::vector<std::map<std::string, torch::Tensor>> TorchBatch::boxes_by_sample() const {
  require(!box_rows.offsets.empty(), "the batch has no boxes; see the dataset's schema");
  require(data.dim() != 5, "a clip's boxes are by frame; index them with box_counts");
  std::vector<std::map<std::string, torch::Tensor>> samples(size());
  for (const std::string& name : box_rows.fields) {
    const auto field = fields.find(name);
    for (std::size_t i = 0; field != fields.end() && i < size(); ++i) {
      const std::int64_t first = box_rows.offsets[i];
      const std::int64_t count = box_rows.offsets[i + 1] - first;
      samples[i][name] = box_rows.flat
                             ? field->second.narrow(0, first, count)
                             : field->second[static_cast<std::int64_t>(i)].narrow(0, 0, count);
    }
  }
  return samples;
}

}  // namespace stoker
