#pragma once

// What map() makes of Stoker's datasets. LibTorch's Normalize<> takes any pixels without a word, so
// each link of the chain passes on what is known about their scale. Its Stack<> takes fresh memory
// for each batch, whose page faults cost more than decoding, so a Stacker does that work instead.

#include <torch/data.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "stoker/fetcher.h"

#pragma GCC visibility push(default)
namespace stoker {
class PinnedStack;
class TorchBatchDataset;
class TorchDataset;
}  // namespace stoker

namespace stoker::detail {

/// What is known about the pixels at one place in a chain of transforms.
class PixelScale {
 public:
  PixelScale(const Dataset& dataset, const Pipeline& pipeline, const FetchOptions& options);

  /// Moves past a transform of unknown effect.
  void pass_transform() { is_from_0_to_1_ = false; }
  /// Moves past a Normalize<>, and says whether it is meant for pixels from 0 to 1. Throws
  /// UsageError if it cannot be right here.
  bool pass_normalize(const torch::Tensor& mean, const torch::Tensor& stddev);
  /// Scales integers. Throws UsageError for floats that are still on the scale of integers.
  torch::Tensor from_0_to_1(const torch::Tensor& pixels) const;

 private:
  std::string path_;
  bool has_integer_samples_;
  bool is_from_0_to_1_ = false;
  bool is_centred_ = false;
};

/// Stacks examples into memory that is recycled, or for a GPU pinned.
class Stacker {
 public:
  explicit Stacker(torch::Device device = torch::kCPU);

  torch::data::Example<> stack(const std::vector<torch::data::Example<>>& examples) const;
  const Allocator& allocator() const { return allocator_; }

 private:
  Allocator allocator_;
};

template <class Source>
constexpr bool kIsFromStoker =
    std::same_as<Source, TorchDataset> || std::same_as<Source, TorchBatchDataset>;
template <class Source>
constexpr bool kIsFromStoker<torch::data::datasets::SharedBatchDataset<Source>> =
    kIsFromStoker<Source>;
template <class Source, class Transform>
constexpr bool kIsFromStoker<torch::data::datasets::MapDataset<Source, Transform>> =
    kIsFromStoker<Source>;

template <class Source>
const Source* unshared(const Source* source) {
  return source;
}
template <class Source>
const Source* unshared(const torch::data::datasets::SharedBatchDataset<Source>* source) {
  return &**source;
}

template <class Transform>
concept IsNormalize = std::derived_from<
    Transform, torch::data::transforms::Normalize<typename Transform::InputType::TargetType>>;

/// A subclass of either may stack in a way of its own.
template <class Transform>
concept IsStack = std::same_as<Transform, torch::data::transforms::Stack<>> ||
                  std::same_as<Transform, PinnedStack>;

}  // namespace stoker::detail
#pragma GCC visibility pop

template <class Source, class Transform>
  requires stoker::detail::kIsFromStoker<Source>
class torch::data::datasets::MapDataset<Source, Transform>
    : public BatchDataset<MapDataset<Source, Transform>, typename Transform::OutputBatchType> {
 public:
  using DatasetType = Source;
  using TransformType = Transform;
  using OutputBatchType = typename Transform::OutputBatchType;

  MapDataset(Source dataset, Transform transform)
      : dataset_(std::move(dataset)),
        transform_(std::move(transform)),
        scale_(stoker::detail::unshared(&dataset_)->pixel_scale()) {
    if constexpr (stoker::detail::IsNormalize<Transform>) {
      needs_0_to_1_ = scale_.pass_normalize(transform_.mean, transform_.stddev);
    } else {
      scale_.pass_transform();
    }
    if constexpr (std::same_as<Transform, stoker::PinnedStack>) stacker_ = transform_;
  }

  OutputBatchType get_batch(c10::ArrayRef<std::size_t> indices) override {
    if constexpr (stoker::detail::IsStack<Transform> &&
                  std::same_as<Source, stoker::TorchDataset>) {
      return dataset_.get_stacked(indices, stacker_);
    } else if constexpr (stoker::detail::IsStack<Transform>) {
      return stacker_.stack(dataset_.get_batch(indices));
    } else {
      auto batch = dataset_.get_batch(indices);
      if constexpr (stoker::detail::IsNormalize<Transform>) {
        for (auto& example : batch) {
          if (needs_0_to_1_) example.data = scale_.from_0_to_1(example.data);
        }
      }
      return transform_.apply_batch(std::move(batch));
    }
  }
  std::optional<std::size_t> size() const noexcept override { return dataset_.size(); }
  const Source& dataset() noexcept { return dataset_; }
  const Transform& transform() noexcept { return transform_; }

  void set_epoch(std::uint64_t epoch) const {
    stoker::detail::unshared(&dataset_)->set_epoch(epoch);
  }
  const stoker::detail::PixelScale& pixel_scale() const { return scale_; }

 private:
  Source dataset_;
  Transform transform_;
  stoker::detail::PixelScale scale_;
  stoker::detail::Stacker stacker_;
  bool needs_0_to_1_ = false;
};
