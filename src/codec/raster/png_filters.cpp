// Three of PNG's filters predict a pixel from the one on its left, so a row is one chain of
// dependent steps. A vector holds a whole pixel, a byte in each 16-bit lane, and the work is
// arranged to keep that chain short. Lanes past the pixel's end compute rubbish, which the next one
// overwrites.

#include "codec/raster/png_filters.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/raster/png_filters.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

using DPixel = hn::Full128<std::int16_t>;
using DPixelBytes = hn::Rebind<std::uint8_t, DPixel>;
using Pixel = hn::Vec<DPixel>;

HWY_INLINE Pixel load_pixel(const std::uint8_t* from) {
  return hn::PromoteTo(DPixel(), hn::LoadU(DPixelBytes(), from));
}

HWY_INLINE void store_pixel(Pixel pixel, std::uint8_t* to) {
  hn::StoreU(hn::DemoteTo(DPixelBytes(), pixel), DPixelBytes(), to);
}

HWY_INLINE Pixel add_modulo_256(Pixel a, Pixel b) {
  const hn::Full128<std::uint8_t> bytes;
  return hn::BitCast(DPixel(), hn::Add(hn::BitCast(bytes, a), hn::BitCast(bytes, b)));
}

/// `step(difference, left, up, up_left)` gives a pixel.
template <class Step>
HWY_INLINE void for_each_pixel(const std::uint8_t* in, const std::uint8_t* above, std::uint8_t* out,
                               std::size_t bytes, int pixel_bytes, const Step& step) {
  Pixel left = hn::Zero(DPixel());
  Pixel up_left = left;
  for (std::size_t at = 0; at < bytes; at += pixel_bytes) {
    const Pixel up = load_pixel(above + at);
    left = step(load_pixel(in + at), left, up, up_left);
    store_pixel(left, out + at);
    up_left = up;
  }
}

struct SubStep {
  HWY_INLINE Pixel operator()(Pixel difference, Pixel left, Pixel /*up*/, Pixel /*up_left*/) const {
    return add_modulo_256(difference, left);
  }
};

struct AverageStep {
  HWY_INLINE Pixel operator()(Pixel difference, Pixel left, Pixel up, Pixel /*up_left*/) const {
    return add_modulo_256(difference, hn::ShiftRight<1>(hn::Add(left, up)));
  }
};

/// The predictor is the neighbour that is nearest to left + up - up_left, the earlier one on a tie.
struct PaethStep {
  HWY_INLINE Pixel operator()(Pixel difference, Pixel left, Pixel up, Pixel up_left) const {
    const Pixel rise = hn::Sub(up, up_left);
    const Pixel to_left = hn::Abs(rise);
    const Pixel to_up = hn::Abs(hn::Sub(left, up_left));
    const Pixel to_up_left = hn::Abs(hn::Sub(left, hn::Sub(up_left, rise)));
    const Pixel from_above =
        hn::IfThenElse(hn::Gt(to_up, to_up_left), add_modulo_256(difference, up_left),
                       add_modulo_256(difference, up));
    return hn::IfThenElse(hn::Gt(to_left, hn::Min(to_up, to_up_left)), from_above,
                          add_modulo_256(difference, left));
  }
};

void unfilter_row(int filter, const std::uint8_t* in, const std::uint8_t* above, std::uint8_t* out,
                  std::size_t bytes, int pixel_bytes) {
  if (filter == 0) {
    std::memmove(out, in, bytes);
  } else if (filter == 1) {
    for_each_pixel(in, above, out, bytes, pixel_bytes, SubStep());
  } else if (filter == 2) {
    for (std::size_t at = 0; at < bytes; at += kVectorBytes)
      hn::StoreU(hn::Add(hn::LoadU(DU8(), in + at), hn::LoadU(DU8(), above + at)), DU8(), out + at);
  } else if (filter == 3) {
    for_each_pixel(in, above, out, bytes, pixel_bytes, AverageStep());
  } else {
    for_each_pixel(in, above, out, bytes, pixel_bytes, PaethStep());
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(unfilter_row);

void unfilter_png_row(int filter, const std::uint8_t* in, const std::uint8_t* above,
                      std::uint8_t* out, std::size_t bytes, int pixel_bytes) {
  HWY_DYNAMIC_DISPATCH(unfilter_row)(filter, in, above, out, bytes, pixel_bytes);
}

}  // namespace stoker
#endif
