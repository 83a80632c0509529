#pragma once

#include <torch/types.h>

#include <optional>
#include <string>

#include "image/scale_and_bias.h"
#include "stoker/array.h"

namespace stoker {

/// Turns dense uint8 [N, C, H, W] or [N, T, C, H, W] into floats of the same layout, on the current
/// stream. It uses the fused kernel where that is built and runs, and else LibTorch's operators,
/// which give the same bits. It serves one device, one stream and one thread at a time.
class Normalizer {
 public:
  /// With UInt8 it leaves the pixels as they are.
  Normalizer(const ScaleAndBias& scaling, DType dtype) : scaling_(scaling), dtype_(dtype) {}

  /// Takes other values, and remembers whether the kernel runs.
  void reset(const ScaleAndBias& scaling, DType dtype) {
    scaling_ = scaling;
    dtype_ = dtype;
    scale_and_bias_.reset();
  }

  torch::Tensor operator()(const torch::Tensor& pixels);
  /// Says once why the kernel has been given up.
  std::optional<std::string> take_warning() { return std::exchange(warning_, std::nullopt); }

 private:
  bool run_kernel(const torch::Tensor& pixels, const torch::Tensor& out);
  void run_operators(const torch::Tensor& pixels, const torch::Tensor& out);

  ScaleAndBias scaling_;
  DType dtype_;
  /// The operators' copy of `scaling_` on the device, [2, 3, 1, 1].
  torch::Tensor scale_and_bias_;
  bool kernel_failed_ = false;
  std::optional<std::string> warning_;
};

}  // namespace stoker
