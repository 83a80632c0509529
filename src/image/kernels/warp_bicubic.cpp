// Sixteen gathers a pixel would be slow. So the source is copied with four 16-bit lanes to a pixel,
// and the four neighbours in a row are then one plain load. The copy repeats its edges twice.

#include "image/kernels/warp_bicubic.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/warp_bicubic.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr int kBorder = 2;
/// Four neighbours fill at most 256 bits.
using DNeighbours = hn::CappedTag<std::int16_t, 16>;
constexpr int kLanes = static_cast<int>(hn::MaxLanes(DNeighbours()));

/// The weights of the four neighbours, with 14 fractional bits, for each 256th of a pixel.
struct CubicWeights {
  CubicWeights() {
    for (int fraction = 0; fraction < 256; ++fraction) {
      const double d = fraction / 256.0;
      const double weights[4] = {-d * (1 - d) * (1 - d), 1 - d * d * (2 - d), d * (1 + d - d * d),
                                 -d * d * (1 - d)};
      for (int tap = 0; tap < 4; ++tap) {
        const auto weight = static_cast<std::int16_t>(std::lround(weights[tap] * (1 << 14)));
        std::fill_n(&across[fraction][std::ptrdiff_t{4} * tap], 4, weight);
        down[fraction][tap] = static_cast<std::uint16_t>(weight) * 0x10001U;
      }
    }
  }

  /// Each weight stands in its neighbour's four lanes, or in both halves of a word.
  alignas(32) std::int16_t across[256][16];
  std::uint32_t down[256][4];
};

/// The values get 7 fractional bits.
void copy_with_border(const Canvas& canvas, std::uint64_t* copy, std::ptrdiff_t stride) {
  const int width = canvas.width;
  for (int y = -kBorder; y < canvas.height + kBorder; ++y, copy += stride) {
    const int row = std::clamp(y, 0, canvas.height - 1);
    const std::uint8_t* HWY_RESTRICT red = canvas.at(0, 0, row);
    const std::uint8_t* HWY_RESTRICT green = canvas.at(1 % canvas.channels, 0, row);
    const std::uint8_t* HWY_RESTRICT blue = canvas.at(2 % canvas.channels, 0, row);
    auto* HWY_RESTRICT to = reinterpret_cast<std::uint32_t*>(copy + kBorder);
    for (std::ptrdiff_t x = 0; x < width; ++x) {
      to[2 * x] = red[x] << 7 | green[x] << 23;
      to[2 * x + 1] = blue[x] << 7;
    }
    for (int i = 0; i < kBorder; ++i) {
      hwy::CopyBytes<8>(copy + kBorder, copy + i);
      hwy::CopyBytes<8>(copy + kBorder + width - 1, copy + kBorder + width + i);
    }
  }
}

/// Stores two partial sums for each channel, with 4 fractional bits.
HWY_INLINE void interpolate(const std::int16_t* from, std::ptrdiff_t stride,
                            const std::int16_t* across, const std::uint32_t* down,
                            std::int16_t* sums) {
  const hn::FixedTag<std::int16_t, 8> block;
  const DNeighbours d;
  auto total = hn::Zero(block);
  for (int lane = 0; lane < 16; lane += kLanes) {
    auto column = hn::Zero(d);
    for (int row = 0; row < 4; ++row) {
      const auto weight = hn::Set(hn::Repartition<std::uint32_t, DNeighbours>(), down[row]);
      column = hn::Add(
          column, hn::MulHigh(hn::LoadU(d, from + row * stride + lane), hn::BitCast(d, weight)));
    }
    const auto weighted = hn::MulHigh(hn::Add(column, column), hn::Load(d, across + lane));
#if HWY_MAX_BYTES > 16
    total = hn::Add(hn::LowerHalf(block, weighted), hn::UpperHalf(block, weighted));
#else
    total = hn::Add(total, weighted);
#endif
  }
  hn::Store(total, block, sums);
}

}  // namespace

void warp_bicubic_rows(const Canvas& from, const Matrix& back, const RgbColor& fill,
                       const Canvas& canvas, Scratch<std::uint8_t>& scratch) {
  static const CubicWeights weights;
  const int width = canvas.width;
  const std::ptrdiff_t stride = from.width + 2 * kBorder;
  const std::ptrdiff_t pixels = stride * (from.height + 2 * kBorder);
  auto* sums = reinterpret_cast<std::int16_t*>(scratch.get(std::size_t{16} * width + 8 * pixels));
  std::int16_t* source = sums + std::ptrdiff_t{8} * width;
  copy_with_border(from, reinterpret_cast<std::uint64_t*>(source), stride);

  // Places have 24 fractional bits. A nearly singular warp may send them far outside the picture.
  const auto fixed = [](double place, double most) {
    return static_cast<std::int64_t>(std::clamp(place, -most, most) * (1 << 24));
  };
  const std::int64_t step_u = fixed(back.a, 1 << 14);
  const std::int64_t step_v = fixed(back.d, 1 << 14);
  const std::uint64_t end_u = std::uint64_t{1} * from.width << 24;
  const std::uint64_t end_v = std::uint64_t{1} * from.height << 24;
  // This leads from a place to its first neighbour in the copy, and rounds to a 256th.
  constexpr std::int64_t kToFirst = (1 << 23) + (1 << 15);
  const bool affine = back.is_affine();
  alignas(16) std::int16_t filler[8] = {};
  for (int c = 0; c < 3; ++c) filler[c] = static_cast<std::int16_t>(fill[c] << 4);

  for (int y = 0; y < canvas.height; ++y) {
    const auto place_of = [&](std::ptrdiff_t x) -> std::pair<std::int64_t, std::int64_t> {
      const double center = static_cast<double>(x) + 0.5;
      if (back.depth(center, y + 0.5) <= 1e-9) return {-1, -1};  // it is beyond the horizon
      const auto place = back.map(center, y + 0.5);
      return {fixed(place[0], 1e11), fixed(place[1], 1e11)};
    };
    auto [u, v] = place_of(0);
    for (std::ptrdiff_t x = 0; x < width; ++x, u += step_u, v += step_v) {
      if (!affine) std::tie(u, v) = place_of(x);
      if (static_cast<std::uint64_t>(u) >= end_u || static_cast<std::uint64_t>(v) >= end_v) {
        hwy::CopyBytes<16>(filler, sums + 8 * x);
        continue;
      }
      const std::int64_t left = (u + kToFirst) >> 16;
      const std::int64_t top = (v + kToFirst) >> 16;
      interpolate(source + 4 * ((top >> 8) * stride + (left >> 8)), 4 * stride,
                  weights.across[left & 255], weights.down[top & 255], sums + 8 * x);
    }
    for (int c = 0; c < canvas.channels; ++c) {
      std::uint8_t* HWY_RESTRICT to = canvas.at(c, 0, y);
      const std::int16_t* HWY_RESTRICT parts = sums + c;
      // Pillow rounds down. The products here have lost up to 6 sixteenths on the way.
      for (std::ptrdiff_t x = 0; x < width; ++x) {
        const auto sum = static_cast<std::int16_t>(parts[8 * x] + parts[8 * x + 4] + 6);
        to[x] = static_cast<std::uint8_t>(std::clamp(sum >> 4, 0, 255));
      }
    }
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(warp_bicubic_rows);

void warp_bicubic(const Canvas& from, const Matrix& back, const RgbColor& fill, const Canvas& to,
                  Scratch<std::uint8_t>& scratch) {
  HWY_DYNAMIC_DISPATCH(warp_bicubic_rows)(from, back, fill, to, scratch);
}

}  // namespace stoker
#endif
