// The source is copied with a word to each pixel, so two neighbours are one plain load; gathers are
// slow on many processors. A border of fill around that copy spares the loop any
// test for the edges.

#include "image/kernels/warp.h"

#include <hwy/cache_control.h>

#include <cmath>
#include <cstring>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/warp.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/errors.h"
#include "base/simd-inl.h"
#include "image/kernels/warp_bicubic.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// `weight` is `b`'s, in 256ths.
HWY_INLINE VU16 between_values(VU16 a, VU16 b, VU16 weight) {
  // The difference may wrap around, and the sum then wraps back.
  return hn::ShiftRight<8>(
      hn::Add(hn::Add(hn::ShiftLeft<8>(a), hn::Mul(hn::Sub(b, a), weight)), hn::Set(DU16(), 128)));
}

HWY_INLINE VI32 blend_corners(const VI32 (&corners)[4], VI32 u, VI32 v) {
  const auto weight_in = [](VI32 place) HWY_ATTR {
    const VI32 fraction = hn::And(place, hn::Set(DI32(), 255));
    return hn::BitCast(DU16(), hn::Or(fraction, hn::ShiftLeft<16>(fraction)));
  };
  VU16 even[4];
  VU16 odd[4];
  for (int corner = 0; corner < 4; ++corner) {
    const VU16 word = hn::BitCast(DU16(), corners[corner]);
    even[corner] = hn::And(word, hn::Set(DU16(), 255));
    odd[corner] = hn::ShiftRight<8>(word);
  }
  const auto blend = [&](const VU16(&values)[4]) HWY_ATTR {
    return between_values(between_values(values[0], values[1], weight_in(u)),
                          between_values(values[2], values[3], weight_in(u)), weight_in(v));
  };
  return hn::BitCast(DI32(), hn::Or(blend(even), hn::ShiftLeft<8>(blend(odd))));
}

void copy_with_border(const Canvas& from, std::int32_t filler, std::int32_t* copy) {
  const int width = from.width;
  const std::ptrdiff_t stride = width + 3;
  std::fill_n(copy, stride, filler);
  for (int y = 0; y < from.height; ++y) {
    const std::uint8_t* HWY_RESTRICT red = from.at(0, 0, y);
    const std::uint8_t* HWY_RESTRICT green = from.at(1 % from.channels, 0, y);
    const std::uint8_t* HWY_RESTRICT blue = from.at(2 % from.channels, 0, y);
    std::int32_t* HWY_RESTRICT to = copy + (y + 1) * stride + 1;
    for (int x = 0; x < width; ++x) to[x] = red[x] | green[x] << 8 | blue[x] << 16;
    to[-1] = to[width] = to[width + 1] = filler;
  }
  std::fill_n(copy + (from.height + 1) * stride, 2 * stride, filler);
}

/// A piece of an output row.
struct Piece {
  static constexpr int kPixels = 128;
  /// This is the number of pixels in use, rounded up to whole vectors.
  int count;
  /// Each pixel's place in 256ths, and the word of the copy that this falls in.
  alignas(64) std::int32_t u[kPixels];
  alignas(64) std::int32_t v[kPixels];
  alignas(64) std::int32_t at[kPixels];
  alignas(64) std::int32_t pixels[kPixels];
};

HWY_INLINE void find_places(const Canvas& from, const Matrix& back, int left, int y, Piece& piece) {
  const bool affine = back.is_affine();
  for (int x = 0; x < piece.count; x += kFloatLanes) {
    const VF32 column = hn::Add(hn::Iota(DF32(), 0), hn::Set(DF32(), static_cast<float>(left + x)));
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
    const VI32 u = place(along(back.a, back.b * y + back.c), from.width);
    const VI32 v = place(along(back.d, back.e * y + back.f), from.height);
    const VI32 row = hn::Mul(hn::ShiftRight<8>(v), hn::Set(DI32(), from.width + 3));
    hn::Store(u, DI32(), piece.u + x);
    hn::Store(v, DI32(), piece.v + x);
    hn::Store(hn::Add(row, hn::ShiftRight<8>(u)), DI32(), piece.at + x);
  }
}

/// The first and the end of a row's pixels that may show anything but the fill.
std::pair<int, int> columns_on_source(const Canvas& from, const Matrix& back, int y, int width) {
  if (!back.is_affine()) return {0, width};
  double begin = 0;
  double end = width;
  const auto narrow_to = [&](double step, double first, int length) {
    const auto [low, high] = std::pair(-256 - first, 256.0 * (length + 2) - first);
    if (step != 0) {
      begin = std::max(begin, std::min(low / step, high / step));
      end = std::min(end, std::max(low / step, high / step) + 1);
    } else if (low > 0 || high < 0) {
      end = 0;
    }
  };
  narrow_to(back.a, back.b * y + back.c, from.width);
  narrow_to(back.d, back.e * y + back.f, from.height);
  return begin < end ? std::pair(static_cast<int>(begin), static_cast<int>(end)) : std::pair(0, 0);
}

/// Distances in the bordered copy, in words.
struct Distances {
  std::ptrdiff_t stride;
  std::ptrdiff_t last;
  /// This leads to about where the output will read a few rows later. The processor's own
  /// prefetching does not follow a slanted line.
  std::ptrdiff_t ahead;
};

Distances distances_in(const Canvas& from, const Matrix& back) {
  const auto in_four_rows = [](double step) {
    return std::lround(std::clamp(step / 64, -99., 99.));
  };
  const std::ptrdiff_t stride = from.width + 3;
  return {stride, stride * (from.height + 3) - 1,
          in_four_rows(back.e) * stride + in_four_rows(back.b)};
}

HWY_INLINE void sample_bilinear(const std::int32_t* source, Distances copy, Piece& piece) {
  alignas(64) std::int32_t pairs[2][2 * Piece::kPixels];
  const hn::FixedTag<std::int32_t, 2> pair;
  for (std::ptrdiff_t first = 0; first < piece.count; first += 4) {
    hwy::Prefetch(source + std::clamp<std::ptrdiff_t>(piece.at[first] + copy.ahead, 0, copy.last));
    for (std::ptrdiff_t x = first; x < first + 4; ++x) {
      const std::int32_t* top_left = source + piece.at[x];
      hn::StoreU(hn::LoadU(pair, top_left), pair, pairs[0] + 2 * x);
      hn::StoreU(hn::LoadU(pair, top_left + copy.stride), pair, pairs[1] + 2 * x);
    }
  }
  for (std::ptrdiff_t x = 0; x < piece.count; x += kFloatLanes) {
    VI32 corners[4];
    for (std::size_t row = 0; row < 2; ++row) {
      const VI32 first = hn::Load(DI32(), pairs[row] + 2 * x);
      const VI32 second = hn::Load(DI32(), pairs[row] + 2 * x + kFloatLanes);
      corners[2 * row] = hn::ConcatEven(DI32(), second, first);
      corners[2 * row + 1] = hn::ConcatOdd(DI32(), second, first);
    }
    hn::Store(blend_corners(corners, hn::Load(DI32(), piece.u + x), hn::Load(DI32(), piece.v + x)),
              DI32(), piece.pixels + x);
  }
}

}  // namespace

/// `matrix` maps a pixel's column and row to 256ths of a pixel of the bordered copy.
void warp_rows(const Canvas& from, const Matrix& matrix, bool nearest, std::int32_t filler,
               const Canvas& canvas, std::int32_t* source) {
  copy_with_border(from, filler, source);
  const Matrix back = matrix;  // no store can then change it
  const Distances distances = distances_in(from, back);
  Piece piece;
  for (int y = 0; y < canvas.height; ++y) {
    const auto [begin, end] = columns_on_source(from, back, y, canvas.width);
    for (int c = 0; c < canvas.channels; ++c) {
      std::memset(canvas.at(c, 0, y), filler >> 8 * c & 255, begin);
      std::memset(canvas.at(c, 0, y) + end, filler >> 8 * c & 255, canvas.width - end);
    }
    for (int left = begin; left < end; left += Piece::kPixels) {
      const int count = std::min(Piece::kPixels, end - left);
      piece.count = round_up(count, kFloatLanes);
      find_places(from, back, left, y, piece);
      if (nearest) {
        for (int x = 0; x < count; ++x) piece.pixels[x] = source[piece.at[x]];
      } else {
        sample_bilinear(source, distances, piece);
      }
      for (int c = 0; c < canvas.channels; ++c) {
        std::uint8_t* HWY_RESTRICT to = canvas.at(c, left, y);
        for (int x = 0; x < count; ++x) to[x] = static_cast<std::uint8_t>(piece.pixels[x] >> 8 * c);
      }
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
    throw BadData("the image is too long to turn or shear; resize it first");
  if (shape == FilterShape::Bicubic) return warp_bicubic(from, matrix.inverse(), fill, to, scratch);
  // For nearest, a place names the pixel itself; otherwise the top left one of four.
  const bool nearest = shape == FilterShape::Nearest;
  const double shift = nearest ? 1 : 0.5 + 1.0 / 512;
  const Matrix back = Matrix::shift(0.5, 0.5)
                          .then(matrix.inverse())
                          .then(Matrix::shift(shift, shift))
                          .then(Matrix::scale(256, 256));
  const std::size_t words = (from.width + std::size_t{3}) * (from.height + 3);
  HWY_DYNAMIC_DISPATCH(warp_rows)(from, back, nearest, fill[0] | fill[1] << 8 | fill[2] << 16, to,
                                  reinterpret_cast<std::int32_t*>(scratch.get(4 * words)));
}

}  // namespace stoker
#endif
