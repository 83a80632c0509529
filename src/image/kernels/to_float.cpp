#include "image/kernels/to_float.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/to_float.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

// Plain loops, which the compiler vectorises for each target.
template <class As>
void convert(const Canvas& canvas, const ScaleAndBias& scaling, void* out) {
  const std::uint8_t* HWY_RESTRICT from = canvas.data;
  auto* HWY_RESTRICT to = static_cast<typename As::Type*>(out);
  if (!canvas.interleaved) {
    const std::size_t pixels = canvas.pixels();
    for (int c = 0; c < canvas.channels; ++c, from += pixels, to += pixels) {
      const float scale = scaling.scale[c];
      const float bias = scaling.bias[c];
      for (std::size_t i = 0; i < pixels; ++i)
        to[i] = As::from(scale_and_shift(from[i], scale, bias));
    }
    return;
  }
  constexpr std::size_t kPeriod = 384;  // whole pixels and whole vectors
  float scale[kPeriod];
  float bias[kPeriod];
  for (std::size_t i = 0; i < kPeriod; ++i) {
    scale[i] = scaling.scale[canvas.channels == 1 ? 0 : i % 3];
    bias[i] = scaling.bias[canvas.channels == 1 ? 0 : i % 3];
  }
  for (std::size_t left = canvas.bytes(); left > 0;) {
    const std::size_t count = left < kPeriod ? left : kPeriod;
    for (std::size_t i = 0; i < count; ++i)
      to[i] = As::from(scale_and_shift(from[i], scale[i], bias[i]));
    from += count;
    to += count;
    left -= count;
  }
}

}  // namespace

void convert_canvas(const Canvas& canvas, const ScaleAndBias& scaling, DType dtype, void* out) {
  if (dtype == DType::Float16) {
    convert<AsFloat16>(canvas, scaling, out);
  } else if (dtype == DType::BFloat16) {
    convert<AsBFloat16>(canvas, scaling, out);
  } else {
    convert<AsFloat32>(canvas, scaling, out);
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(convert_canvas);

void to_float(const Canvas& canvas, const ScaleAndBias& scaling, DType dtype, void* out) {
  HWY_DYNAMIC_DISPATCH(convert_canvas)(canvas, scaling, dtype, out);
}

}  // namespace stoker
#endif
