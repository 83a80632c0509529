// The path for plans that do not resize, whose pixels must equal libjpeg's. It works a row at a
// time: it upsamples the chroma, converts to RGB, reverses the row for a flip, and writes it in the
// canvas's layout. An upsampled value is three parts the nearest sample and one part the next, on
// each subsampled axis. The uneven rounding constants are libjpeg's.

#include "image/kernels/copy_pixels.h"

#include <algorithm>
#include <cstring>

#include "base/copy_row.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/copy_pixels.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr int kLanes16 = kVectorBytes / 2;
using DHalf8 = hn::Rebind<std::uint8_t, DI16>;

HWY_INLINE VI16 widen(const std::uint8_t* from) {
  return hn::PromoteTo(DI16(), hn::LoadU(DHalf8(), from));
}

HWY_INLINE void store_bytes(VI16 v, std::uint8_t* to) {
  hn::StoreU(hn::DemoteTo(DHalf8(), v), DHalf8(), to);
}

HWY_INLINE VI16 three_and_one(VI16 near, VI16 far) {
  return hn::Add(hn::Add(near, near), hn::Add(near, far));
}

/// The chroma of `width` pixels of row y from `left` on, either in the plane or in `buffer`.
const std::uint8_t* upsample(const Plane& plane, const Sampling& sampling, int left, int width,
                             int y, std::int16_t* sums, std::uint8_t* buffer) {
  if (!sampling.subsampled()) return plane.at(left, y);
  const int near_row = y / sampling.chroma_y;
  if (!sampling.smooth_chroma()) {
    for (int x = 0; x < width; ++x) buffer[x] = *plane.at((left + x) / 2, near_row);
    return buffer;
  }
  const bool tall = sampling.chroma_y == 2;
  const int far_row =
      tall ? std::clamp(near_row + y % 2 * 2 - 1, 0, sampling.chroma_height() - 1) : near_row;
  const auto blend = [&](int x) HWY_ATTR {
    return three_and_one(widen(plane.at(x, near_row)), widen(plane.at(x, far_row)));
  };
  if (sampling.chroma_x == 1) {
    const VI16 rounding = hn::Set(DI16(), static_cast<std::int16_t>(1 + y % 2));
    for (int x = 0; x < width; x += kLanes16) {
      store_bytes(hn::ShiftRight<2>(hn::Add(blend(left + x), rounding)), buffer + x);
    }
    return buffer;
  }

  // sums[1 + i] is sample first + i; at the image's sides the last sample stands in for the next.
  const int first = left / 2;
  const int count = (left + width + 1) / 2 - first;
  for (int i = 0; i < count; i += kLanes16) hn::StoreU(blend(first + i), DI16(), sums + 1 + i);
  for (const int i : {-1, count}) {
    const int x = std::clamp(first + i, 0, sampling.chroma_width() - 1);
    sums[1 + i] = static_cast<std::int16_t>(3 * *plane.at(x, near_row) + *plane.at(x, far_row));
  }
  const VI16 even_rounding = hn::Set(DI16(), tall ? 8 : 4);
  const VI16 odd_rounding = hn::Set(DI16(), tall ? 7 : 8);
  for (int i = 0; i < count; i += kLanes16) {
    const VI16 own = hn::LoadU(DI16(), sums + 1 + i);
    const VI16 even = hn::Add(three_and_one(own, hn::LoadU(DI16(), sums + i)), even_rounding);
    const VI16 odd = hn::Add(three_and_one(own, hn::LoadU(DI16(), sums + 2 + i)), odd_rounding);
    const VI16 both = hn::Or(hn::ShiftRight<4>(even), hn::ShiftLeft<8>(hn::ShiftRight<4>(odd)));
    hn::StoreU(hn::BitCast(DU8(), both), DU8(), buffer + 2 * i);
  }
  return buffer + left % 2;
}

/// JFIF's conversion with 16-bit factors. Each factor is split into a whole number and a rest that
/// fits a signed lane.
void to_rgb(const std::uint8_t* const (&from)[3], int width, std::uint8_t* const (&to)[3]) {
  const auto rounded = [](VI16 twice, std::int16_t factor) HWY_ATTR {
    const VI16 product = hn::MulHigh(twice, hn::Set(DI16(), factor));
    return hn::ShiftRight<1>(hn::Add(product, hn::Set(DI16(), 1)));
  };
  const auto green_part = [](VI16 pairs) HWY_ATTR {
    return hn::ShiftRight<16>(hn::Add(dot(pairs, -22554, 18734), hn::Set(DI32(), 32768)));
  };
  for (int x = 0; x < width; x += kLanes16) {
    const VI16 y = widen(from[0] + x);
    const VI16 cb = hn::Sub(widen(from[1] + x), hn::Set(DI16(), 128));
    const VI16 cr = hn::Sub(widen(from[2] + x), hn::Set(DI16(), 128));
    const VI16 twice_cb = hn::Add(cb, cb);
    const VI16 green =
        narrow(green_part(zip_lower<DU16>(cb, cr)), green_part(zip_upper<DU16>(cb, cr)));
    store_bytes(hn::Add(hn::Add(y, cr), rounded(hn::Add(cr, cr), 26345)), to[0] + x);
    store_bytes(hn::Add(hn::Sub(y, cr), green), to[1] + x);
    store_bytes(hn::Add(hn::Add(y, twice_cb), rounded(twice_cb, -14942)), to[2] + x);
  }
}

void write_row(const std::uint8_t* const (&colors)[3], const Canvas& canvas, int y) {
  if (!canvas.interleaved || canvas.channels == 1) {
    for (int c = 0; c < canvas.channels; ++c) {
      std::memcpy(canvas.at(canvas.channel_of(c), 0, y), colors[c], canvas.width);
    }
    return;
  }
  const std::uint8_t* first = colors[canvas.channel_of(0)];
  const std::uint8_t* third = colors[canvas.channel_of(2)];
  std::uint8_t tail[3 * kVectorBytes];
  for (int x = 0; x < canvas.width; x += kVectorBytes) {
    const bool whole = x + kVectorBytes <= canvas.width;
    hn::StoreInterleaved3(hn::LoadU(DU8(), first + x), hn::LoadU(DU8(), colors[1] + x),
                          hn::LoadU(DU8(), third + x), DU8(), whole ? canvas.at(0, x, y) : tail);
    if (!whole) std::memcpy(canvas.at(0, x, y), tail, 3 * (canvas.width - x));
  }
}

/// For planes that need no conversion.
void copy_planes(const Planes& planes, const GeometryPlan& plan, const Canvas& canvas) {
  const int left = static_cast<int>(plan.x.origin);
  const int first = static_cast<int>(plan.y.origin) + (plan.y.flipped ? canvas.height - 1 : 0);
  const auto width = static_cast<std::size_t>(canvas.width);
  const bool mirrors = plan.x.flipped;
  for (int c = 0; c < canvas.channels; ++c) {
    const Plane& plane = planes[c < planes.sampling().planes() ? c : 0];
    const std::uint8_t* from = plane.at(left, first);
    const std::ptrdiff_t step = plan.y.flipped ? -plane.stride : plane.stride;
    std::uint8_t* to = canvas.at(canvas.channel_of(c), 0, 0);
    for (std::ptrdiff_t y = 0, height = canvas.height; y < height; ++y, to += width)
      mirrors ? copy_row_reversed(from + y * step, width, to)
              : copy_row(from + y * step, width, to);
  }
}

}  // namespace

void copy_rows(const Planes& planes, const GeometryPlan& plan, const Canvas& canvas,
               Scratch<std::uint16_t>& scratch) {
  const Sampling& sampling = planes.sampling();
  if (!canvas.interleaved && sampling.model != ColorModel::YCbCr && !sampling.subsampled())
    return copy_planes(planes, plan, canvas);
  const int left = static_cast<int>(plan.x.origin);
  const int width = canvas.width;
  const std::size_t room = round_up(width + 2 * kVectorBytes, 64);
  std::uint16_t* memory = scratch.get(5 * room);
  auto* sums = reinterpret_cast<std::int16_t*>(memory);
  const auto row = [&](int i) HWY_ATTR {
    return reinterpret_cast<std::uint8_t*>(memory + room) + i * room;
  };

  for (int out = 0; out < canvas.height; ++out) {
    const int y =
        static_cast<int>(plan.y.origin) + (plan.y.flipped ? canvas.height - 1 - out : out);
    const std::uint8_t* colors[3];
    std::fill_n(colors, 3, planes[0].at(left, y));
    for (int p = 1; p < sampling.planes(); ++p) {
      colors[p] = upsample(planes[p], sampling, left, width, y, sums, row(p - 1));
    }
    if (sampling.model == ColorModel::YCbCr) {
      to_rgb(colors, width, {row(2), row(3), row(4)});
      for (int c = 0; c < 3; ++c) colors[c] = row(2 + c);
    }
    if (plan.x.flipped) {
      for (int c = 0; c < canvas.channels; ++c) {
        copy_row_reversed(colors[c], width, row(5 + c));
        colors[c] = row(5 + c);
      }
    }
    write_row(colors, canvas, out);
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(copy_rows);

Rect region_to_copy(const GeometryPlan& plan, const Sampling& sampling) {
  const int left = static_cast<int>(plan.x.origin);
  const int top = static_cast<int>(plan.y.origin);
  const int margin_x = sampling.chroma_x == 2 ? 2 : 0;
  const int margin_y = sampling.chroma_y == 2 ? 2 : 0;
  return {std::max(left - margin_x, 0), std::max(top - margin_y, 0),
          std::min(left + plan.x.size + margin_x, sampling.width),
          std::min(top + plan.y.size + margin_y, sampling.height)};
}

void copy_pixels(const Planes& planes, const GeometryPlan& plan, const Canvas& canvas,
                 Scratch<std::uint16_t>& scratch) {
  HWY_DYNAMIC_DISPATCH(copy_rows)(planes, plan, canvas, scratch);
}

}  // namespace stoker
#endif
