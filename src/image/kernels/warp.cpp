// A pixel is gathered as one word with all its channels. A border of fill around that copy spares
// the loop any test for the edges.

#include "image/kernels/warp.h"

#include <cmath>
#include <cstring>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/warp.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"
#include "image/kernels/warp_bicubic.h"
#include "stoker/error.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// `weight` is `b`'s, in 256ths.
HWY_INLINE VU16 between_values(VU16 a, VU16 b, VU16 weight) {
  // The difference may wrap around, and the sum then wraps back.
  return hn::ShiftRight<8>(
      hn::Add(hn::Add(hn::ShiftLeft<8>(a), hn::Mul(hn::Sub(b, a), weight)), hn::Set(DU16(), 128)));
}

HWY_INLINE VI32 gather_bilinear(const std::int32_t* source, std::ptrdiff_t stride, VI32 at, VI32 u,
                                VI32 v) {
  const auto weight_in = [](VI32 place) HWY_ATTR {
    const VI32 fraction = hn::And(place, hn::Set(DI32(), 255));
    return hn::BitCast(DU16(), hn::Or(fraction, hn::ShiftLeft<16>(fraction)));
  };
  VU16 even[4];
  VU16 odd[4];
  for (int corner = 0; corner < 4; ++corner) {
    const VU16 word =
        hn::BitCast(DU16(), hn::GatherIndex(DI32(), source + corner / 2 * stride + corner % 2, at));
    even[corner] = hn::And(word, hn::Set(DU16(), 255));
    odd[corner] = hn::ShiftRight<8>(word);
  }
  const auto blend = [&](const VU16(&corners)[4]) HWY_ATTR {
    return between_values(between_values(corners[0], corners[1], weight_in(u)),
                          between_values(corners[2], corners[3], weight_in(u)), weight_in(v));
  };
  return hn::BitCast(DI32(), hn::Or(blend(even), hn::ShiftLeft<8>(blend(odd))));
}

}  // namespace

/// `back` maps a pixel's column and row to 256ths of a pixel of the bordered copy.
void warp_rows(const Canvas& canvas, const Matrix& back, bool nearest, std::int32_t filler,
               std::int32_t* source) {
  const int width = canvas.width;
  const int height = canvas.height;
  const std::ptrdiff_t stride = width + 3;
  std::int32_t* HWY_RESTRICT row = source + stride * (height + 3);
  std::fill(source, row, filler);
  for (int y = 0; y < height; ++y) {
    const std::uint8_t* HWY_RESTRICT red = canvas.at(0, 0, y);
    const std::uint8_t* HWY_RESTRICT green = canvas.at(1 % canvas.channels, 0, y);
    const std::uint8_t* HWY_RESTRICT blue = canvas.at(2 % canvas.channels, 0, y);
    std::int32_t* HWY_RESTRICT to = source + (y + 1) * stride + 1;
    for (int x = 0; x < width; ++x) to[x] = red[x] | green[x] << 8 | blue[x] << 16;
  }
  for (int y = 0; y < height; ++y) {
    const auto start = back.map(0, y);
    for (int x = 0; x < width; x += kFloatLanes) {
      const auto place = [&](double first, double step, int length) HWY_ATTR {
        const VF32 exact =
            hn::Add(hn::Mul(hn::Iota(DF32(), x), hn::Set(DF32(), static_cast<float>(step))),
                    hn::Set(DF32(), static_cast<float>(first)));
        return hn::Min(hn::Max(hn::ConvertTo(DI32(), exact), hn::Zero(DI32())),
                       hn::Set(DI32(), 256 * (length + 1)));
      };
      const VI32 u = place(start[0], back.a, width);
      const VI32 v = place(start[1], back.d, height);
      const VI32 at =
          hn::Add(hn::Mul(hn::ShiftRight<8>(v), hn::Set(DI32(), width + 3)), hn::ShiftRight<8>(u));
      hn::StoreU(
          nearest ? hn::GatherIndex(DI32(), source, at) : gather_bilinear(source, stride, at, u, v),
          DI32(), row + x);
    }
    for (int c = 0; c < canvas.channels; ++c) {
      std::uint8_t* HWY_RESTRICT to = canvas.at(c, 0, y);
      for (int x = 0; x < width; ++x) to[x] = static_cast<std::uint8_t>(row[x] >> 8 * c);
    }
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(warp_rows);

Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y) {
  constexpr double kRadians = std::numbers::pi / 180;
  const double turn = degrees * kRadians;
  const double a = std::cos(turn - shear_y * kRadians) / std::cos(shear_y * kRadians);
  const double d = std::sin(turn - shear_y * kRadians) / std::cos(shear_y * kRadians);
  const double slant = std::tan(shear_x * kRadians);
  return Matrix{a, -a * slant - std::sin(turn), 0, d, std::cos(turn) - d * slant, 0}.then(
      Matrix::scale(scale, scale));
}

void warp_pixels(const Canvas& canvas, const Matrix& matrix, FilterShape shape,
                 const std::array<int, 3>& fill, Scratch<std::uint8_t>& scratch) {
  if (std::max(canvas.width, canvas.height) > 1 << 22)
    throw DataError("the image is too long to turn or shear; resize it first");
  if (shape == FilterShape::Bicubic) return warp_bicubic(canvas, matrix.inverse(), fill, scratch);
  // For nearest, a place names the pixel itself; otherwise the top left one of four.
  const bool nearest = shape == FilterShape::Nearest;
  const double shift = nearest ? 1 : 0.5 + 1.0 / 512;
  const Matrix back = Matrix::shift(0.5, 0.5)
                          .then(matrix.inverse())
                          .then(Matrix::shift(shift, shift))
                          .then(Matrix::scale(256, 256));
  const std::size_t words = (canvas.width + std::size_t{3}) * (canvas.height + 4) + 8;
  HWY_DYNAMIC_DISPATCH(warp_rows)(canvas, back, nearest, fill[0] | fill[1] << 8 | fill[2] << 16,
                                  reinterpret_cast<std::int32_t*>(scratch.get(4 * words)));
}

}  // namespace stoker
#endif
