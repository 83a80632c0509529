#pragma once

#include <array>
#include <memory>
#include <vector>

/// The steps of a Pipeline. Names, defaults and random distributions are torchvision's.
namespace stoker::steps {

/// Crops a random part of the image and resizes it.
struct RandomResizedCrop {
  int width = 224;
  int height = 224;
  /// The range of the crop's share of the area.
  std::array<double, 2> scale{0.08, 1.0};
  /// The range of the crop's width over its height.
  std::array<double, 2> ratio{3.0 / 4.0, 4.0 / 3.0};
};

/// Resizes to a fixed size, whatever the image's shape.
struct Resize {
  int width = 224;
  int height = 224;
};

/// Resizes the shorter side to `size` and keeps the shape.
struct ResizeShortSide {
  int size = 256;
  /// A cap on the longer side. 0: none.
  int max_size = 0;
};

/// Keeps the middle. An image smaller than the crop is an error.
struct CenterCrop {
  int width = 224;
  int height = 224;
};

struct HorizontalFlip {
  double probability = 0.5;
};

/// (pixel / 255 - mean) / std, with one value per output channel or one for all. It comes last, and
/// is left out when the loader is asked for uint8.
struct Normalize {
  std::vector<float> mean{0.485F, 0.456F, 0.406F};
  std::vector<float> std{0.229F, 0.224F, 0.225F};
};

}  // namespace stoker::steps

namespace stoker {

/// Any one step. Each constructor throws UsageError for an impossible value.
class Step {
 public:
  Step(const steps::RandomResizedCrop& step);
  Step(const steps::Resize& step);
  Step(const steps::ResizeShortSide& step);
  Step(const steps::CenterCrop& step);
  Step(const steps::HorizontalFlip& step);
  Step(const steps::Normalize& step);

  class Impl;
  /// For Stoker's own use.
  const Impl& impl() const { return *impl_; }

 private:
  std::shared_ptr<const Impl> impl_;
};

}  // namespace stoker
