// A pixel is fetched as one word with all its channels, and channels are weighted two at a time
// within that word. A border of fill around the copy spares the loop any test for the edges.

#include "augment/warp.h"

#include <cmath>
#include <cstring>
#include <numbers>

namespace stoker {
namespace {

constexpr int kFractionBits = 32;

/// `weight` is `b`'s, in 256ths.
std::uint32_t between_pixels(std::uint32_t a, std::uint32_t b, std::uint32_t weight) {
  const std::uint32_t outer = (a & 0xFF00FF) * (256 - weight) + (b & 0xFF00FF) * weight + 0x800080;
  const std::uint32_t middle = (a & 0xFF00) * (256 - weight) + (b & 0xFF00) * weight + 0x8000;
  return ((outer & 0xFF00FF00) | (middle & 0xFF0000)) >> 8;
}

/// Narrows [begin, end) to the x for which start + x * step lies within [0, limit).
void keep_inside(std::int64_t start, std::int64_t step, std::int64_t limit, int& begin, int& end) {
  const auto inside = [&](int x) { return start + x * step >= 0 && start + x * step < limit; };
  while (begin < end && !inside(begin)) ++begin;
  while (begin < end && !inside(end - 1)) --end;
}

}  // namespace

Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y) {
  constexpr double kRadians = std::numbers::pi / 180;
  const double turn = degrees * kRadians;
  const double a = std::cos(turn - shear_y * kRadians) / std::cos(shear_y * kRadians);
  const double d = std::sin(turn - shear_y * kRadians) / std::cos(shear_y * kRadians);
  const double slant = std::tan(shear_x * kRadians);
  return Matrix{a, -a * slant - std::sin(turn), 0, d, std::cos(turn) - d * slant, 0}.then(
      Matrix::scale(scale, scale));
}

void warp_pixels(const Canvas& canvas, const Matrix& matrix, steps::Interpolation interpolation,
                 const steps::Fill& fill, Scratch<std::uint8_t>& scratch) {
  const int width = canvas.width;
  const int height = canvas.height;
  const std::ptrdiff_t stride = width + 2;
  const std::size_t words = stride * (height + 2);
  auto* source = reinterpret_cast<std::uint32_t*>(scratch.get((words + width) * 4));
  std::uint32_t* row = source + words;
  const auto filler = static_cast<std::uint32_t>(fill[0] | fill[1] << 8 | fill[2] << 16);
  std::fill_n(source, words, filler);
  for (int y = 0; y < height; ++y) {
    const std::uint8_t* red = canvas.at(0, 0, y);
    const std::uint8_t* green = canvas.at(1 % canvas.channels, 0, y);
    const std::uint8_t* blue = canvas.at(2 % canvas.channels, 0, y);
    std::uint32_t* to = source + (y + 1) * stride + 1;
    for (int x = 0; x < width; ++x) to[x] = red[x] | green[x] << 8 | blue[x] << 16;
  }

  // To the bordered copy: for nearest, the pixel itself; else the top left one of four.
  const bool nearest = interpolation == steps::Interpolation::Nearest;
  const double shift = nearest ? 1 : 0.5 + 1.0 / 512;
  const Matrix back =
      Matrix::shift(0.5, 0.5).then(matrix.inverse()).then(Matrix::shift(shift, shift));
  const auto fixed = [](double value, double limit) {
    return std::llround(std::ldexp(std::clamp(value, -limit, limit), kFractionBits));
  };
  const std::int64_t du = fixed(back.a, 0x1p29 / width);
  const std::int64_t dv = fixed(back.d, 0x1p29 / width);
  for (int y = 0; y < height; ++y) {
    const std::int64_t u0 = fixed(back.map(0, y)[0], 0x1p29);
    const std::int64_t v0 = fixed(back.map(0, y)[1], 0x1p29);
    int begin = 0;
    int end = width;
    keep_inside(u0, du, std::int64_t{width + 1} << kFractionBits, begin, end);
    keep_inside(v0, dv, std::int64_t{height + 1} << kFractionBits, begin, end);
    std::fill_n(row, width, filler);
    for (std::int64_t x = begin, u = u0 + x * du, v = v0 + x * dv; x < end; ++x, u += du, v += dv) {
      const std::uint32_t* at = source + (v >> kFractionBits) * stride + (u >> kFractionBits);
      const std::uint32_t right = static_cast<std::uint32_t>(u) >> 24;
      row[x] = nearest ? at[0]
                       : between_pixels(between_pixels(at[0], at[1], right),
                                        between_pixels(at[stride], at[stride + 1], right),
                                        static_cast<std::uint32_t>(v) >> 24);
    }
    for (int c = 0; c < canvas.channels; ++c) {
      std::uint8_t* to = canvas.at(c, 0, y);
      for (int x = 0; x < width; ++x) to[x] = static_cast<std::uint8_t>(row[x] >> 8 * c);
    }
  }
}

}  // namespace stoker
