// The hue is kept multiplied by the chroma, so it needs no division and fits in 16 bits. It says
// how far each channel lies below the highest. Saturation and value then scale all three of those
// gaps by one factor, which alone is worked out in floats.

#include "image/kernels/hsv.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/hsv.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr std::size_t kPixels = kVectorBytes / 2;

struct Gains {
  Gains(double turns, double saturation, double value)
      : sixths(static_cast<std::int16_t>(std::lround(6 * turns * 8192))),
        by_saturation(static_cast<float>(1 / std::max(saturation, 1e-6))),
        bits(std::min(14 - std::ilogb(std::clamp(1.01 * saturation * value, 1.0, 255.0)), 13) - 7),
        scaled_value(static_cast<float>(std::ldexp(value, bits - 4))) {}

  /// It has 13 fractional bits.
  std::int16_t sixths;
  float by_saturation;
  /// Results have this many fractional bits, and the factor has seven more.
  int bits;
  float scaled_value;
};

/// Channels have 4 fractional bits. A turn is six times the chroma.
HWY_INLINE VI16 turned_hue(const VI16 (&v)[3], VI16 highest, VI16 chroma, std::int16_t sixths) {
  const VI16 greenish = hn::Add(hn::Sub(v[2], v[0]), hn::ShiftLeft<1>(chroma));
  const VI16 bluish = hn::Add(hn::Sub(v[0], v[1]), hn::ShiftLeft<2>(chroma));
  const VI16 hue = hn::IfThenElse(hn::Eq(highest, v[0]), hn::Sub(v[1], v[2]),
                                  hn::IfThenElse(hn::Eq(highest, v[1]), greenish, bluish));
  return hn::Add(hue, hn::MulHigh(hn::ShiftLeft<3>(chroma), hn::Set(DI16(), sixths)));
}

/// A channel is full within a sixth of a turn from its own hue, and falls over the next sixth.
HWY_INLINE VU16 gap_below_highest(VI16 from_own_hue, VI16 chroma) {
  const VI16 apart = hn::Abs(from_own_hue);
  const VI16 around = hn::Abs(hn::Sub(hn::Mul(chroma, hn::Set(DI16(), 6)), apart));
  const VU16 sixth = hn::BitCast(DU16(), chroma);
  return hn::Min(hn::SaturatedSub(hn::BitCast(DU16(), hn::Min(apart, around)), sixth), sixth);
}

HWY_INLINE void adjust_vector(std::uint8_t* const (&planes)[3], const Gains& gains) {
  const hn::Rebind<std::uint8_t, DI16> bytes;
  VI16 v[3];
  for (int c = 0; c < 3; ++c)
    v[c] = hn::ShiftLeft<4>(hn::PromoteTo(DI16(), hn::LoadU(bytes, planes[c])));
  const VI16 highest = hn::Max(v[0], hn::Max(v[1], v[2]));
  const VI16 chroma = hn::Sub(highest, hn::Min(v[0], hn::Min(v[1], v[2])));

  VI32 tops[2];
  VI32 factors[2];
  for (int half = 0; half < 2; ++half) {
    const auto floats = [&](VI16 values) HWY_ATTR {
      const VI16 zero = hn::Zero(DI16());
      const VI16 wide = half == 0 ? zip_lower<DI16>(values, zero) : zip_upper<DI16>(values, zero);
      return hn::ConvertTo(DF32(), hn::BitCast(DI32(), wide));
    };
    const VF32 top = hn::Min(hn::Mul(floats(highest), hn::Set(DF32(), gains.scaled_value)),
                             hn::Set(DF32(), static_cast<float>(255 << gains.bits)));
    // The saturation ends at 1, where the lowest channel is 0.
    const VF32 span = hn::Max(hn::Mul(floats(highest), hn::Set(DF32(), gains.by_saturation)),
                              floats(hn::Max(chroma, hn::Set(DI16(), 16))));
    tops[half] = hn::NearestInt(top);
    factors[half] = hn::NearestInt(hn::Div(hn::Mul(top, hn::Set(DF32(), 1 << 11)), span));
  }
  const VI16 half_step = hn::Set(DI16(), static_cast<std::int16_t>((1 << gains.bits) / 2));
  const VI16 top = hn::Add(narrow(tops[0], tops[1]), half_step);
  const VU16 factor = hn::ShiftLeft<1>(hn::BitCast(DU16(), narrow(factors[0], factors[1])));

  VI16 hue = turned_hue(v, highest, chroma, gains.sixths);
  for (std::uint8_t* plane : planes) {
    const VU16 gap = hn::MulHigh(hn::ShiftLeft<4>(gap_below_highest(hue, chroma)), factor);
    const VI16 result = hn::ShiftRightSame(hn::Sub(top, hn::BitCast(DI16(), gap)), gains.bits);
    hn::StoreU(hn::DemoteTo(bytes, result), bytes, plane);
    hue = hn::Sub(hue, hn::ShiftLeft<1>(chroma));
  }
}

}  // namespace

void adjust_hsv_planes(const Canvas& canvas, double turns, double saturation, double value) {
  const Gains gains(turns, saturation, value);
  // A grey canvas's one plane stands for all three.
  std::uint8_t* planes[3];
  for (int c = 0; c < 3; ++c) planes[c] = canvas.at(c % canvas.channels, 0, 0);
  std::size_t left = canvas.pixels();
  for (; left >= kPixels; left -= kPixels) {
    adjust_vector(planes, gains);
    for (std::uint8_t*& plane : planes) plane += kPixels;
  }
  std::uint8_t tails[3][kPixels] = {};
  for (int c = 0; c < 3; ++c) std::memcpy(tails[c], planes[c], left);
  adjust_vector({tails[0], tails[1], tails[2]}, gains);
  for (int c = 0; c < 3; ++c) std::memcpy(planes[c], tails[c], left);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(adjust_hsv_planes);

void adjust_hsv(const Canvas& canvas, double turns, double saturation, double value) {
  HWY_DYNAMIC_DISPATCH(adjust_hsv_planes)(canvas, turns, saturation, value);
}

}  // namespace stoker
#endif
