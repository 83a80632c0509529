#pragma once

/// Stoker for LibTorch: a prefetching loader, and a dataset for LibTorch's own loader.

#include <torch/data.h>
#include <torch/serialize/archive.h>
#include <torch/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "stoker/detail/torch_adapters.h"
#include "stoker/detail/torch_map.h"
#include "stoker/stoker.h"

#pragma GCC visibility push(default)
namespace stoker {

template <>
struct Conversion<torch::Device> {
  /// Throws UsageError unless it is the CPU or a CUDA device.
  static Device convert(const torch::Device& device);
};

template <>
struct Conversion<torch::DeviceType> : Conversion<torch::Device> {};

template <>
struct Conversion<torch::ScalarType> {
  /// Throws UsageError for a type that Stoker lacks, such as a complex one.
  static DType convert(torch::ScalarType dtype);
};

template <>
struct Conversion<torch::MemoryFormat> {
  /// Throws UsageError unless it is Contiguous or ChannelsLast.
  static MemoryFormat convert(torch::MemoryFormat format);
};

torch::ScalarType to_torch(DType dtype);
/// Returns a tensor that shares the memory. It is undefined if the batch has no such tensor.
torch::Tensor to_torch(const Tensor& tensor);
/// Returns a tensor on the CPU that owns the array. Move the array in to spare a copy.
torch::Tensor to_torch(Array array);
/// Copies a tensor from any device, whatever its strides.
Array to_array(const torch::Tensor& tensor);
/// Does what Placement::to_source() does for each of the boxes [..., 4].
[[nodiscard]] torch::Tensor to_source(const Placement& placement, const torch::Tensor& boxes);
/// Does what Placement::corners_to_source() does for each of the boxes [..., 4].
[[nodiscard]] torch::Tensor corners_to_source(const Placement& placement,
                                              const torch::Tensor& boxes);

/// A Batch with torch tensors on the loader's device. It is a torch::data::Example<>, whose `data`
/// are the images, and `auto& [data, target] = batch` names its two parts. The target is the same
/// tensor as `labels` or as one of the fields; see LoaderOptions::target. A tensor that the batch
/// lacks is undefined. On a GPU, the tensors are ready for use on the stream that was current when
/// the batch was taken.
struct TorchBatch : torch::data::Example<>, BatchBase<torch::Tensor> {
  /// LibTorch's map() asks for this.
  using value_type = torch::data::Example<>;

  torch::Tensor labels{};

  /// Returns the "image", the "label" or one of `fields`. For any other name it throws a UsageError
  /// that lists them.
  const torch::Tensor& operator[](std::string_view name) const;
  void operator[](int) const = delete;
  /// Returns the batch with all its tensors on that device.
  [[nodiscard]] TorchBatch to(torch::Device device, bool non_blocking = false) const;
  /// Returns for each sample its "boxes" and its other per-box fields by name, without the padding.
  /// They are views, and it does not wait for a GPU. Throws UsageError if the batch has no boxes.
  [[nodiscard]] std::vector<std::map<std::string, torch::Tensor>> boxes_by_sample() const;

  /// These serve structured bindings.
  template <std::size_t Part>
  torch::Tensor& get() & {
    return Part == 0 ? data : target;
  }
  template <std::size_t Part>
  const torch::Tensor& get() const& {
    return Part == 0 ? data : target;
  }
  template <std::size_t Part>
  torch::Tensor&& get() && {
    return std::move(get<Part>());
  }
};

class Uploader;

/// A Loader that delivers TorchBatches to LoaderOptions::device; it has all of Loader's methods.
///
/// For a GPU, workers decode into pinned memory. uint8 pixels cross on a side stream while the
/// model computes, and one kernel there converts and normalises them. No other GPU is touched.
/// Taking a batch waits until the GPU has finished the step before last, so the loader needs device
/// memory for at most 6 batches beyond those that the caller holds.
class TorchLoader : private Loader {
 public:
  TorchLoader(const Dataset& dataset, const Pipeline& pipeline, const LoaderOptions& options = {});
  TorchLoader(TorchLoader&&) noexcept;
  TorchLoader& operator=(TorchLoader&&) noexcept;
  ~TorchLoader();

  BatchIterator<TorchBatch> begin();
  std::optional<TorchBatch> next();
  void set_pipeline(const Pipeline& pipeline);

  using Loader::checkpoint, Loader::restore, Loader::dataset, Loader::workers, Loader::stats;
  using Loader::end, Loader::size, Loader::epoch, Loader::set_epoch;
  using Loader::set_indices, Loader::set_batches, Loader::reset_selection;

 private:
  std::unique_ptr<Uploader> gpu_;
};

/// Makes a TorchLoader and returns a pointer to it, as torch::data::make_data_loader() does.
std::unique_ptr<TorchLoader> make_loader(const Dataset& dataset, const Pipeline& pipeline,
                                         const LoaderOptions& options = {});

/// Takes what torch::data::make_data_loader() takes: a batch size or a DataLoaderOptions. As there,
/// the order is then shuffled. With 0 workers, which is those options' default, the loader chooses.
template <std::convertible_to<torch::data::DataLoaderOptions> Options>
std::unique_ptr<TorchLoader> make_loader(const Dataset& dataset, const Pipeline& pipeline,
                                         const Options& stock) {
  return make_loader(dataset, pipeline, detail::options_like(stock));
}

/// Packs a map-style torch::data::Dataset of images, and returns the number of records.
///
/// An image is [C, H, W], [H, W, C] or [H, W], with its colours as RGB. Floats that are bytes, or
/// bytes divided by 255, are stored as bytes, and others as they are. A target of one integer
/// becomes the label, integers of the image's size the segmentation, another picture the layer
/// "target", and anything else an array of that name. A dataset whose examples are random is
/// refused, since one draw would be stored for good. Pixels are stored without loss, so pack JPEGs
/// from their files instead.
template <detail::DatasetOfExamples Source>
std::size_t pack(Source&& source, const std::filesystem::path& output,
                 const std::vector<std::string>& classes = {}, const WriterOptions& options = {}) {
  const auto get = [&source](std::size_t index) -> torch::data::Example<> {
    const auto example = source.get_batch(c10::ArrayRef<std::size_t>(index)).at(0);
    if constexpr (requires { example.target; }) {
      return {example.data, example.target};
    } else {
      return {example.data, {}};
    }
  };
  return detail::pack_examples(source.size(), get, output, classes, options);
}

/// These let torch::save() and torch::load() take a Checkpoint, alone or in a model's archive.
torch::serialize::OutputArchive& operator<<(torch::serialize::OutputArchive& archive,
                                            const Checkpoint& checkpoint);
torch::serialize::InputArchive& operator>>(torch::serialize::InputArchive& archive,
                                           Checkpoint& checkpoint);

/// A dataset for torch::data::make_data_loader() that gives a [C, H, W] image and its target, as
/// FetchOptions::target chooses it. Without a target, that is a tensor with no elements, which
/// stacks like any other. Copies share their state, and may be used from many threads.
///
/// The random steps are new on each rank and in each epoch, as Fetcher::fetch() says.
/// torch::manual_seed() before the dataset is made repeats them, with any number of workers.
///
/// The pixels are uint8 unless the pipeline normalises or the options name a dtype. Wherever it
/// stands in a chain of map(), a Normalize<> whose values are meant for pixels from 0 to 1 gets
/// such pixels. map() throws UsageError if the pixels would be normalised twice.
class TorchDataset : public torch::data::datasets::Dataset<TorchDataset> {
 public:
  TorchDataset(const stoker::Dataset& dataset, const Pipeline& pipeline,
               const FetchOptions& options = {});
  /// Moving copies too, so a dataset can still be used after it was moved into a loader.
  TorchDataset(const TorchDataset&) = default;
  TorchDataset& operator=(const TorchDataset&) = default;

  torch::data::Example<> get(std::size_t index) override;
  /// Starts all of the batch's disk reads before it decodes.
  std::vector<torch::data::Example<>> get_batch(c10::ArrayRef<std::size_t> indices) override;
  std::optional<std::size_t> size() const override;

  /// Says which epoch begins, which LibTorch's loader never does. A step with `until_epoch` needs
  /// this, and with it a resumed run draws as an unbroken one. It acts on all copies, and what
  /// map() returns has this method too.
  void set_epoch(std::uint64_t epoch) const;

 private:
  template <class, class>
  friend class torch::data::datasets::MapDataset;
  const detail::PixelScale& pixel_scale() const { return scale_; }
  /// Gives what stacking get_batch() would, mostly without a copy.
  torch::data::Example<> get_stacked(c10::ArrayRef<std::size_t> indices,
                                     const detail::Stacker& stacker);

  std::size_t size_;
  detail::PixelScale scale_;
  /// Whether a batch of its records is the same as their stack, if their sizes agree.
  bool stacks_directly_;
  Fetcher fetcher_;
};

/// A dataset like TorchDataset with collation built in, for boxes, masks, images of different
/// sizes, mixing and views. LibTorch's loader then gives TorchBatches of the form that a
/// TorchLoader does, on the CPU. They are pinned if `pin_for` is a GPU.
class TorchBatchDataset
    : public torch::data::datasets::BatchDataset<TorchBatchDataset, TorchBatch> {
 public:
  TorchBatchDataset(const stoker::Dataset& dataset, const Pipeline& pipeline,
                    const FetchOptions& options = {}, const Device& pin_for = {});
  /// Moving copies too, so a dataset can still be used after it was moved into a loader.
  TorchBatchDataset(const TorchBatchDataset&) = default;
  TorchBatchDataset& operator=(const TorchBatchDataset&) = default;

  TorchBatch get_batch(c10::ArrayRef<std::size_t> indices) override;
  std::optional<std::size_t> size() const override;

  /// Works as TorchDataset::set_epoch() does, and also sets the batches' `epoch`.
  void set_epoch(std::uint64_t epoch) const;

  /// Takes a transform of a TorchBatch, or of the Example<> that Stack<> would give.
  template <class Transform>
    requires std::convertible_to<TorchBatch, typename Transform::InputBatchType>
  auto map(Transform transform) const {
    return torch::data::datasets::MapDataset<TorchBatchDataset, Transform>(*this,
                                                                           std::move(transform));
  }

 private:
  template <class, class>
  friend class torch::data::datasets::MapDataset;
  const detail::PixelScale& pixel_scale() const { return scale_; }

  std::size_t size_;
  detail::PixelScale scale_;
  Fetcher fetcher_;
};

/// Works like torch::data::transforms::Stack<>, but stacks into pinned memory, so that `.to(device,
/// /*non_blocking=*/true)` is asynchronous. For the CPU the memory is ordinary.
class PinnedStack : public torch::data::transforms::Collation<torch::data::Example<>>,
                    public detail::Stacker {
 public:
  /// Stacks for the current CUDA device, or for the CPU where there is none.
  PinnedStack();
  explicit PinnedStack(const Device& device);

  torch::data::Example<> apply_batch(std::vector<torch::data::Example<>> examples) override {
    return stack(examples);
  }
};

/// Says where the time of a training loop goes. On a GPU it records events on the current stream
/// and never makes the host wait, so data wait is the time that the GPU stands idle.
class StepTimer {
 public:
  enum class Phase : std::uint8_t { DataWait, Transfer, Forward, Loss, Backward, Optimizer };
  /// The statistics of one phase over `count` laps. Times are in milliseconds.
  struct Figures {
    std::uint64_t count = 0;
    double mean = 0;
    double min = 0;
    double max = 0;
    /// The phase takes this share of the time of all phases, from 0 to 1.
    double share = 0;
  };

  /// Starts the first phase.
  explicit StepTimer(const Device& device = {});
  StepTimer(StepTimer&&) noexcept;
  StepTimer& operator=(StepTimer&&) noexcept;
  ~StepTimer();

  /// Says that `phase` has just ended, and starts the next.
  void lap(Phase phase);
  /// Starts the next phase, and leaves the time since the last lap out of the figures.
  void skip();
  /// Forgets all that was timed so far, for example after warming up.
  void reset();

  /// Returns a phase's statistics. This and the two methods below wait for the GPU.
  Figures figures(Phase phase) const;
  /// Returns one line that says what limits the loop.
  std::string verdict() const;
  /// Returns a table of the phases, followed by the verdict.
  std::string report() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace stoker
#pragma GCC visibility pop

template <>
struct std::tuple_size<stoker::TorchBatch> : std::integral_constant<std::size_t, 2> {};
template <std::size_t Part>
struct std::tuple_element<Part, stoker::TorchBatch> : std::type_identity<torch::Tensor> {};
