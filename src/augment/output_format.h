#pragma once

// Inline, because stoker::torch needs these too and sees only the core's public symbols.

#include "base/errors.h"
#include "image/scale_and_bias.h"
#include "stoker/pipeline.h"

namespace stoker {

/// The names of the values of steps::BoxFormat.
inline constexpr std::array<std::string_view, 3> kBoxFormats{"xyxy", "xywh", "cxcywh"};

/// The pipeline's normalisation, or scaling to [0, 1] without one.
inline ScaleAndBias scale_and_bias_of(const Pipeline& pipeline) {
  const auto& normalize = pipeline.normalization();
  ScaleAndBias scaling{};
  for (std::size_t c = 0; c < 3; ++c) {
    const double mean = normalize ? normalize->mean[c % normalize->mean.size()] : 0;
    const double deviation = normalize ? normalize->std[c % normalize->std.size()] : 1;
    scaling.scale[c] = static_cast<float>(1 / (255 * deviation));
    scaling.bias[c] = static_cast<float>(-mean / deviation);
  }
  return scaling;
}

/// What a pipeline's batches hold. The workers, LibTorch's uploader and Python's all go by it.
struct OutputFormat {
  /// Throws UsageError if the images cannot be as `asked`.
  explicit OutputFormat(const Pipeline& pipeline, std::optional<DType> asked = {})
      : scaling(scale_and_bias_of(pipeline)), pads_to_zero(pipeline.normalization().has_value()) {
    const DType own = pipeline.decode().sample_type();
    dtype = asked.value_or(pipeline.normalization() ? DType::Float32 : own);
    if (dtype != own && (!is_floating(dtype) || dtype == DType::Float64)) {
      throw UsageError(cat("images cannot be delivered as ", name_of(dtype), "; use ",
                           is_floating(own) ? "" : cat(name_of(own), ", "),
                           "float32, float16 or bfloat16",
                           dtype == DType::UInt16 ? ", or make that the pipeline's samples" : ""));
    }
    converts_on_gpu = own == DType::UInt8 && pipeline.decode().channels == 0;
    for (const Step& step : pipeline.steps()) {
      if (step.as<steps::FormatPatches>() != nullptr) converts_on_gpu = false;
      if (const auto* format = step.as<steps::FormatBoxes>()) boxes = *format;
      if (const auto* padding = step.as<steps::FormatPadding>())
        pads_to_zero = pads_to_zero && padding->after_normalize;
      if (const auto* layer = step.as<steps::FormatLayer>())
        converts_on_gpu = converts_on_gpu && !layer->color;
    }
  }

  DType dtype;
  ScaleAndBias scaling;
  /// Whether a batch's padding is to be 0 once it is floats.
  bool pads_to_zero;
  /// Whether a GPU turns the pixels into floats. Its kernel takes only the image, in 8-bit grey or
  /// RGB, so in any other case the workers do it.
  bool converts_on_gpu;
  steps::FormatBoxes boxes{};
};

}  // namespace stoker
