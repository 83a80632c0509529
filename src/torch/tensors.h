#pragma once

#include "stoker/torch.h"

namespace stoker {

/// With a definite index for a GPU. Throws UsageError if there is no such device.
torch::Device resolve(const Device& device);

/// Memory for an asynchronous copy to `device`: pinned for a GPU, ordinary for the CPU. Any
/// thread may call this, also while another captures a CUDA graph.
torch::Tensor host_tensor(torch::Device device, torch::IntArrayRef shape, torch::ScalarType dtype);

/// Allocates host_tensor()s. to_torch() gives views of those very tensors, so that LibTorch's
/// allocator knows of a pending copy and does not reuse the block under it.
Allocator tensor_allocator(torch::Device device);
/// That for a GPU. For the CPU, LibTorch keeps no freed memory, so this recycles its own.
Allocator host_allocator(torch::Device device);

TorchBatch to_torch(Batch batch);
/// Makes the batch's target the same tensor as the labels or the field that it names.
void link_target(TorchBatch& batch);

/// A draw from torch's global generator, which torch::manual_seed() sets.
std::uint64_t seed_from_torch();

/// Calls `visit` once with each tensor that the batch has. The target is one of the others.
template <class Visit>
void for_each_tensor(TorchBatch& batch, const Visit& visit) {
  if (batch.data.defined()) visit(batch.data);
  if (batch.labels.defined()) visit(batch.labels);
  for (std::size_t i = 1; i < batch.views.size(); ++i)
    visit(batch.views[i]);  // the first is `data`
  for (auto& entry : batch.fields) visit(entry.second);
}

}  // namespace stoker
