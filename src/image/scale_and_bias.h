#pragma once

// The arithmetic that turns a uint8 pixel into a float. The CPU kernel and the CUDA kernel both
// use it, so that they give the same bits.

#include <cstdint>

#include "base/half.h"

namespace stoker {

/// value = pixel * scale + bias, by channel.
struct ScaleAndBias {
  float scale[3];
  float bias[3];
};

/// Rounds after the product, where a fused multiply-add would not.
STOKER_HOST_DEVICE inline float scale_and_shift(std::uint8_t pixel, float scale, float bias) {
#ifdef __CUDA_ARCH__
  return __fadd_rn(__fmul_rn(static_cast<float>(pixel), scale), bias);
#else
  return static_cast<float>(pixel) * scale + bias;  // compiled with -ffp-contract=off
#endif
}

struct AsFloat32 {
  using Type = float;
  STOKER_HOST_DEVICE static Type from(float value) { return value; }
};
struct AsFloat16 {
  using Type = std::uint16_t;
  STOKER_HOST_DEVICE static Type from(float value) { return to_float16(value); }
};
struct AsBFloat16 {
  using Type = std::uint16_t;
  STOKER_HOST_DEVICE static Type from(float value) { return to_bfloat16(value); }
};

}  // namespace stoker
