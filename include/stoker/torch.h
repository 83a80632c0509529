#pragma once

/// Stoker for LibTorch: a prefetching loader, and a dataset for LibTorch's own loader.

#include <torch/data.h>
#include <torch/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/stoker.h"

namespace stoker {

template <>
struct DeviceTraits<torch::Device> {
  /// Throws UsageError unless it is the CPU or a CUDA device.
  static Device convert(const torch::Device& device);
};

template <>
struct DeviceTraits<torch::DeviceType> : DeviceTraits<torch::Device> {};

torch::ScalarType to_torch(DType dtype);
/// Shares the memory. Undefined if the tensor is absent.
torch::Tensor to_torch(const Tensor& tensor);

/// A Batch with torch tensors on the loader's device; see Batch for each member. `data` and
/// `target` are its images and labels, named as in torch::data::Example. On a GPU, the tensors are
/// ready for use on the stream that was current when the batch was taken.
struct TorchBatch {
  torch::Tensor data{};
  torch::Tensor target{};
  std::map<std::string, torch::Tensor, std::less<>> fields{};
  std::map<std::string, std::vector<std::string>, std::less<>> texts{};
  std::uint64_t epoch = 0;
  std::vector<std::size_t> indices{};
  std::vector<Placement> placements{};
  std::vector<Record> records{};

  std::size_t size() const { return indices.size(); }
};

/// A Loader that delivers TorchBatches to LoaderOptions::device; see Loader for each method.
///
/// For a GPU, workers decode into pinned memory. uint8 pixels cross on a side stream while the
/// model computes, and one kernel there converts and normalises them. No other GPU is touched.
class TorchLoader {
 public:
  TorchLoader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options = {});
  TorchLoader(TorchLoader&&) noexcept;
  TorchLoader& operator=(TorchLoader&&) noexcept;
  ~TorchLoader();

  BatchIterator<TorchLoader, TorchBatch> begin();
  std::default_sentinel_t end() const { return {}; }
  void start_epoch();
  std::optional<TorchBatch> next();

  std::size_t size() const;
  std::uint64_t epoch() const;
  void set_epoch(std::uint64_t epoch);
  int workers() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

/// Returns a pointer, as torch::data::make_data_loader() does.
std::unique_ptr<TorchLoader> make_loader(Dataset dataset, Pipeline pipeline,
                                         const LoaderOptions& options = {});

/// A dataset for torch::data::make_data_loader(): [C, H, W] images and int64 labels (-1 where there
/// is none). Copies share their state, and may be used from many threads.
///
/// That loader never says which epoch it is in. So a sample's random steps depend on how often it
/// has been fetched, counting from `options.epoch`.
class TorchDataset : public torch::data::datasets::Dataset<TorchDataset> {
 public:
  TorchDataset(stoker::Dataset dataset, Pipeline pipeline, const SampleOptions& options = {});

  torch::data::Example<> get(std::size_t index) override;
  /// Starts all of the batch's disk reads before it decodes.
  std::vector<torch::data::Example<>> get_batch(c10::ArrayRef<std::size_t> indices) override;
  std::optional<std::size_t> size() const override;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Like torch::data::transforms::Stack<>, but stacks into pinned memory, so that
/// `.to(device, /*non_blocking=*/true)` is asynchronous. For the CPU the memory is ordinary.
class PinnedStack : public torch::data::transforms::Collation<torch::data::Example<>> {
 public:
  /// For the current CUDA device, or the CPU where there is none.
  PinnedStack();
  explicit PinnedStack(const Device& device);

  torch::data::Example<> apply_batch(std::vector<torch::data::Example<>> examples) override;

 private:
  torch::Device device_;
};

}  // namespace stoker
