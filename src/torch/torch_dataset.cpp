#include <torch/cuda.h>

#include <atomic>
#include <cstring>

#include "augment/to_float.h"
#include "base/errors.h"
#include "tensors.h"

namespace stoker {
namespace {

using Example = torch::data::Example<>;

torch::Tensor stack(const std::vector<Example>& examples, torch::Tensor Example::* member,
                    torch::Device device) {
  const torch::Tensor& first = examples.at(0).*member;
  std::vector<std::int64_t> shape = first.sizes().vec();
  shape.insert(shape.begin(), std::ssize(examples));
  torch::Tensor out = host_tensor(device, shape, first.scalar_type());
  if (first.dim() == 3 && !first.is_contiguous() && first.permute({1, 2, 0}).is_contiguous()) {
    out =
        out.view({shape[0], shape[2], shape[3], shape[1]}).permute({0, 3, 1, 2});  // channels-last
  }
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const torch::Tensor& sample = examples[i].*member;
    if (sample.sizes() != first.sizes() || sample.dtype() != first.dtype()) {
      throw UsageError(
          cat("cannot stack samples of shapes ", first.sizes(), " and ", sample.sizes(),
              "; resize them in the pipeline, or use stoker::make_loader(), which pads"));
    }
    const torch::Tensor slot = out[i];
    // copy_() would start LibTorch's own threads in each of the loader's workers.
    if (sample.is_cpu() && sample.strides() == slot.strides()) {
      std::memcpy(slot.data_ptr(), sample.const_data_ptr(), sample.nbytes());
    } else {
      slot.copy_(sample);
    }
  }
  return out;
}

}  // namespace

struct TorchDataset::State {
  stoker::Dataset dataset;
  Pipeline pipeline;
  SampleOptions options;
  std::vector<std::atomic<std::uint32_t>> visits;
};

TorchDataset::TorchDataset(stoker::Dataset dataset, Pipeline pipeline,
                           const SampleOptions& options) {
  if (dataset.schema().find(fields::kImage) == nullptr) {
    throw UsageError(dataset.path().string() + ": it has no images; use stoker::make_loader()");
  }
  output_dtype(pipeline, options.dtype);  // throws here rather than in a worker
  std::vector<std::atomic<std::uint32_t>> visits(dataset.size());
  state_ = std::make_shared<State>(
      State{std::move(dataset), std::move(pipeline), options, std::move(visits)});
}

Example TorchDataset::get(std::size_t index) {
  SampleOptions options = state_->options;
  if (index < state_->visits.size()) options.epoch += state_->visits[index]++;
  const Batch batch =
      load_sample(state_->dataset, state_->pipeline, index, options, host_allocator(torch::kCPU));
  return {to_torch(batch.images)[0],
          batch.labels.data ? to_torch(batch.labels)[0] : torch::scalar_tensor(-1, torch::kInt64)};
}

std::vector<Example> TorchDataset::get_batch(c10::ArrayRef<std::size_t> indices) {
  state_->dataset.prefetch({indices.data(), indices.size()});
  return torch::data::datasets::Dataset<TorchDataset>::get_batch(indices);
}

std::optional<std::size_t> TorchDataset::size() const { return state_->dataset.size(); }

PinnedStack::PinnedStack()
    : PinnedStack(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU) {}
PinnedStack::PinnedStack(const Device& device) : device_(resolve(device)) {}

Example PinnedStack::apply_batch(std::vector<Example> examples) {
  return {stack(examples, &Example::data, device_), stack(examples, &Example::target, device_)};
}

}  // namespace stoker
