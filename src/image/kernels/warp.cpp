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
void warp_rows(const Canvas& from, const Matrix& back, bool nearest, std::int32_t filler,
               const Canvas& canvas, std::int32_t* source) {
  const int width = from.width;
  const int height = from.height;
  const std::ptrdiff_t stride = width + 3;
  std::int32_t* HWY_RESTRICT row = source + stride * (height + 3);
  std::fill_n(source, stride, filler);
  for (int y = 0; y < height; ++y) {
    const std::uint8_t* HWY_RESTRICT red = from.at(0, 0, y);
    const std::uint8_t* HWY_RESTRICT green = from.at(1 % from.channels, 0, y);
    const std::uint8_t* HWY_RESTRICT blue = from.at(2 % from.channels, 0, y);
    std::int32_t* HWY_RESTRICT to = source + (y + 1) * stride + 1;
    for (int x = 0; x < width; ++x) to[x] = red[x] | green[x] << 8 | blue[x] << 16;
    to[-1] = to[width] = to[width + 1] = filler;
  }
  std::fill_n(source + (height + 1) * stride, 2 * stride, filler);

  const bool affine = back.is_affine();
  const int columns = canvas.width;
  for (int y = 0; y < canvas.height; ++y) {
    for (int x = 0; x < columns; x += kFloatLanes) {
      const VF32 column = hn::Add(hn::Iota(DF32(), 0), hn::Set(DF32(), static_cast<float>(x)));
      const auto along = [&](double step, double first) HWY_ATTR {
        return hn::Add(hn::Mul(column, hn::Set(DF32(), static_cast<float>(step))),
                       hn::Set(DF32(), static_cast<float>(first)));
      };
      const auto place = [&](VF32 exact, int length) HWY_ATTR {
        if (!affine) {
          // What lies beyond the horizon gets the place of the border.
          const VF32 depth = along(back.g, back.depth(0, y));
          exact = hn::IfThenElseZero(hn::Gt(depth, hn::Set(DF32(), 1e-9F)), hn::Div(exact, depth));
        }
        return hn::Min(hn::Max(hn::ConvertTo(DI32(), exact), hn::Zero(DI32())),
                       hn::Set(DI32(), 256 * (length + 1)));
      };
      const VI32 u = place(along(back.a, back.b * y + back.c), width);
      const VI32 v = place(along(back.d, back.e * y + back.f), height);
      const VI32 at =
          hn::Add(hn::Mul(hn::ShiftRight<8>(v), hn::Set(DI32(), width + 3)), hn::ShiftRight<8>(u));
      hn::StoreU(
          nearest ? hn::GatherIndex(DI32(), source, at) : gather_bilinear(source, stride, at, u, v),
          DI32(), row + x);
    }
    for (int c = 0; c < canvas.channels; ++c) {
      std::uint8_t* HWY_RESTRICT to = canvas.at(c, 0, y);
      for (int x = 0; x < columns; ++x) to[x] = static_cast<std::uint8_t>(row[x] >> 8 * c);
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

void warp_pixels(const Canvas& from, const Matrix& matrix, FilterShape shape, const RgbColor& fill,
                 const Canvas& to, Scratch<std::uint8_t>& scratch) {
  if (std::max({from.width, from.height, to.width}) > 1 << 22)
    throw DataError("the image is too long to turn or shear; resize it first");
  if (shape == FilterShape::Bicubic) return warp_bicubic(from, matrix.inverse(), fill, to, scratch);
  // For nearest, a place names the pixel itself; otherwise the top left one of four.
  const bool nearest = shape == FilterShape::Nearest;
  const double shift = nearest ? 1 : 0.5 + 1.0 / 512;
  const Matrix back = Matrix::shift(0.5, 0.5)
                          .then(matrix.inverse())
                          .then(Matrix::shift(shift, shift))
                          .then(Matrix::scale(256, 256));
  const std::size_t words = (from.width + std::size_t{3}) * (from.height + 3) + to.width + 16;
  HWY_DYNAMIC_DISPATCH(warp_rows)(from, back, nearest, fill[0] | fill[1] << 8 | fill[2] << 16, to,
                                  reinterpret_cast<std::int32_t*>(scratch.get(4 * words)));
}

}  // namespace stoker
#endif
