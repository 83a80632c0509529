#include "image/kernels/to_float.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/to_float.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

HWY_INLINE float value_at(float all, std::size_t /*place*/) { return all; }
HWY_INLINE float value_at(const float* each, std::size_t place) { return each[place]; }
[[maybe_unused]] HWY_INLINE VF32 lanes_at(float all, std::size_t /*place*/) {
  return hn::Set(DF32(), all);
}
[[maybe_unused]] HWY_INLINE VF32 lanes_at(const float* each, std::size_t place) {
  return hn::LoadU(DF32(), each + place);
}

/// A plain loop, which the compiler vectorises for each target. `Floats` is one value for all, or
/// has one for each pixel.
template <class As, class Floats>
HWY_INLINE void convert_run(const std::uint8_t* HWY_RESTRICT from, std::size_t count, Floats scale,
                            Floats bias, typename As::Type* HWY_RESTRICT to) {
  std::size_t i = 0;
#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 32
  // These targets have an instruction that rounds as to_float16() does.
  if constexpr (std::is_same_v<As, AsFloat16>) {
    const hn::Rebind<hwy::float16_t, DF32> halves;
    const hn::Rebind<std::uint16_t, DF32> bits;
    for (; i + kFloatLanes <= count; i += kFloatLanes) {
      const VI32 pixels =
          hn::PromoteTo(DI32(), hn::LoadU(hn::Rebind<std::uint8_t, DF32>(), from + i));
      const VF32 values =
          hn::Add(hn::Mul(hn::ConvertTo(DF32(), pixels), lanes_at(scale, i)), lanes_at(bias, i));
      hn::StoreU(hn::BitCast(bits, hn::DemoteTo(halves, values)), bits, to + i);
    }
  }
#endif
  for (; i < count; ++i)
    to[i] = As::from(scale_and_shift(from[i], value_at(scale, i), value_at(bias, i)));
}

template <class As>
void convert(const Canvas& canvas, const ScaleAndBias& scaling, void* out) {
  const std::uint8_t* from = canvas.data;
  auto* to = static_cast<typename As::Type*>(out);
  if (!canvas.interleaved) {
    const std::size_t pixels = canvas.pixels();
    for (int c = 0; c < canvas.channels; ++c, from += pixels, to += pixels)
      convert_run<As>(from, pixels, scaling.scale[c], scaling.bias[c], to);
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
    convert_run<As, const float*>(from, count, scale, bias, to);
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
