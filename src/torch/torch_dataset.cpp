#include <torch/cuda.h>

#include <atomic>
#include <cstring>

#include "augment/output_format.h"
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
              "; resize them in the pipeline, or use stoker::TorchBatchDataset, which pads"));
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

/// Stands in for the epoch, which LibTorch's loader never tells, with a count of each record's
/// visits.
class detail::StockSource {
 public:
  StockSource(Dataset dataset, Pipeline pipeline, const FetchOptions& options,
              torch::Device pin_for)
      : dataset_(std::move(dataset)),
        gives_bytes_(output_dtype(pipeline, options.dtype) == DType::UInt8),
        fetcher_(dataset_, std::move(pipeline), options, host_allocator(pin_for)),
        visits_(dataset_.size()) {}

  const Dataset& dataset() const { return dataset_; }
  bool gives_bytes() const { return gives_bytes_; }
  TorchBatch fetch(std::span<const std::size_t> indices) {
    std::uint32_t epoch = 0;
    for (const std::size_t index : indices) {
      if (index < visits_.size()) epoch = std::max(epoch, visits_[index]++);
    }
    // With all at the highest count, none gets the same steps twice.
    for (const std::size_t index : indices) {
      if (index < visits_.size() && visits_[index] <= epoch) visits_[index] = epoch + 1;
    }
    return to_torch(fetcher_.fetch(indices, epoch));
  }

 private:
  Dataset dataset_;
  bool gives_bytes_;
  Fetcher fetcher_;
  std::vector<std::atomic<std::uint32_t>> visits_;
};

TorchDataset::TorchDataset(stoker::Dataset dataset, Pipeline pipeline,
                           const FetchOptions& options) {
  if (dataset.schema().find(fields::kImage) == nullptr) {
    throw UsageError(dataset.path().string() + ": it has no images; use stoker::TorchBatchDataset");
  }
  for (const Step& step : pipeline.steps()) {
    require(step.as<steps::EachBox>() == nullptr && step.as<steps::Tiles>() == nullptr,
            "each_box and tiles make several samples of a record; use stoker::make_loader()");
  }
  source_ = std::make_shared<detail::StockSource>(std::move(dataset), std::move(pipeline), options,
                                                  torch::kCPU);
}

void TorchDataset::check_scale(const torch::Tensor& mean, const torch::Tensor& stddev) const {
  const bool for_fractions = mean.abs().lt(1).all().item<bool>() && stddev.le(1).all().item<bool>();
  if (!for_fractions || !source_->gives_bytes()) return;
  warn({}, source_->dataset().path().string() +
               ": Normalize<> has a mean under 1, but the pixels are uint8 from 0 to 255; give "
               "TorchDataset the option {.dtype = stoker::DType::Float32} for pixels from 0 to 1");
}

Example TorchDataset::get(std::size_t index) {
  const TorchBatch batch = source_->fetch({&index, 1});
  if (!batch.views.empty() || (batch.target.defined() && batch.target.dim() > 1)) {
    throw UsageError("views and mixing need whole batches; use stoker::TorchBatchDataset");
  }
  return {batch.data[0],
          batch.target.defined() ? batch.target[0] : torch::scalar_tensor(-1, torch::kInt64)};
}

std::vector<Example> TorchDataset::get_batch(c10::ArrayRef<std::size_t> indices) {
  source_->dataset().prefetch({indices.data(), indices.size()});
  return torch::data::datasets::Dataset<TorchDataset>::get_batch(indices);
}

std::optional<std::size_t> TorchDataset::size() const { return source_->dataset().size(); }

TorchBatchDataset::TorchBatchDataset(stoker::Dataset dataset, Pipeline pipeline,
                                     const FetchOptions& options, const Device& pin_for)
    : source_(std::make_shared<detail::StockSource>(std::move(dataset), std::move(pipeline),
                                                    options, resolve(pin_for))) {}

TorchBatch TorchBatchDataset::get_batch(c10::ArrayRef<std::size_t> indices) {
  return source_->fetch({indices.data(), indices.size()});
}

std::optional<std::size_t> TorchBatchDataset::size() const { return source_->dataset().size(); }

PinnedStack::PinnedStack()
    : PinnedStack(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU) {}
PinnedStack::PinnedStack(const Device& device) : device_(resolve(device)) {}

Example PinnedStack::apply_batch(std::vector<Example> examples) {
  return {stack(examples, &Example::data, device_), stack(examples, &Example::target, device_)};
}

}  // namespace stoker
