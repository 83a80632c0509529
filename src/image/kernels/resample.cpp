// A weighted sum of rows suits SIMD and a weighted sum of columns does not. So a strip is filtered
// vertically, transposed until a vector holds one column of it, filtered again the same way, and
// transposed back as it is written.

#include "image/kernels/resample.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/resample.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// Rows per strip: the 16-bit lanes of a vector.
constexpr int kRows = kVectorBytes / 2;
/// Each product is cut to 8 fractional bits; past this many, those cuts would show.
constexpr int kMaxFastTaps = 64;

/// The arithmetic for weights that are never negative. Values have 8 fractional bits throughout.
struct Unsigned {
  using Sum = std::uint32_t;
  static constexpr int kFewestTaps = 2;

  static HWY_INLINE VU16 from_bytes(VU16 pixels) { return pixels; }
  static HWY_INLINE VU16 times(VU16 values, std::uint32_t weight) {
    return hn::MulHigh(values, hn::BitCast(DU16(), hn::Set(DU32(), weight)));
  }
  static HWY_INLINE VU16 after_rows(VU16 sum) { return sum; }
  static HWY_INLINE VU16 after_columns(VU16 sum) { return sum; }

  // These are the same steps in 32 bits, for many taps.
  static Sum from_byte(std::uint8_t pixel) { return pixel << 8; }
  static Sum from_lane(std::uint16_t lane) { return lane; }
  static std::uint16_t after_rows(Sum sum) { return (sum + 65535) >> 16; }
  static std::uint16_t after_columns(Sum sum) { return after_rows(sum); }
};

/// The arithmetic for filters with negative lobes. Values are centred on 0, and a sum has two bits
/// of room for overshoot, which is cut off after each pass. The second pass ends as Unsigned's
/// does.
struct Signed {
  using Sum = std::int32_t;
  static constexpr int kFewestTaps = 4;

  static HWY_INLINE VU16 from_bytes(VU16 pixels) {
    return hn::Xor(pixels, hn::Set(DU16(), 0x8080));
  }
  static HWY_INLINE VU16 times(VU16 values, std::uint32_t weight) {
    return hn::BitCast(DU16(), hn::MulHigh(hn::BitCast(DI16(), values),
                                           hn::BitCast(DI16(), hn::Set(DU32(), weight))));
  }
  static HWY_INLINE VU16 after_rows(VU16 sum) {
    const VI16 once = hn::BitCast(DI16(), sum);
    const VI16 twice = hn::SaturatedAdd(once, once);
    return hn::BitCast(DU16(), hn::SaturatedAdd(twice, twice));
  }
  static HWY_INLINE VU16 after_columns(VU16 sum) {
    return hn::Xor(after_rows(sum), hn::Set(DU16(), 0x8000));
  }

  static Sum from_byte(std::uint8_t pixel) { return (pixel - 128) * 256; }
  static Sum from_lane(std::uint16_t lane) { return static_cast<std::int16_t>(lane); }
  static std::uint16_t after_rows(Sum sum) {
    return std::clamp(sum / Taps::kSignedOne, INT16_MIN, INT16_MAX);
  }
  static std::uint16_t after_columns(Sum sum) { return after_rows(sum) ^ 0x8000; }
};

/// Makes up for the half step that each product loses on average.
HWY_INLINE VU16 initial_sum(int count) {
  return hn::Set(DU16(), static_cast<std::uint16_t>(count / 2));
}

/// The compiler would load it again for each use, and most such loads span two cache lines.
HWY_INLINE VU8 load_once(const std::uint8_t* from) {
  VU8 bytes = hn::LoadU(DU8(), from);
#ifdef STOKER_X86
  asm("" : "+v"(bytes.raw));
#endif
  return bytes;
}

/// The even and the odd columns of one vector of bytes of an output row.
struct RowSums {
  VU16 even;
  VU16 odd;
};

/// A Count of 0 stands for any count.
template <class Math, int Count>
HWY_INLINE RowSums sum_rows(const std::uint8_t* from, std::ptrdiff_t stride,
                            const std::uint32_t* weights, int any_count) {
  const int count = Count != 0 ? Count : any_count;
  VU16 even = initial_sum(count);
  VU16 odd = even;
  for (int t = 0; t < count; ++t) {
    // Many taps mean a large image, which is not in the nearer caches.
    if (Count == 0) __builtin_prefetch(from + t * stride + 3 * 64);
    const VU16 pixels = Math::from_bytes(hn::BitCast(DU16(), load_once(from + t * stride)));
    even = hn::Add(even, Math::times(hn::ShiftLeft<8>(pixels), weights[t]));
    odd = hn::Add(odd, Math::times(hn::And(pixels, hn::Set(DU16(), 0xFF00)), weights[t]));
  }
  return {Math::after_rows(even), Math::after_rows(odd)};
}

template <class Math>
HWY_NOINLINE RowSums sum_many_rows(const std::uint8_t* from, std::ptrdiff_t stride,
                                   const std::uint32_t* weights, int count) {
  typename Math::Sum sums[kVectorBytes] = {};
  for (int t = 0; t < count; ++t) {
    for (int i = 0; i < kVectorBytes; ++i)
      sums[i] += Math::from_byte(from[t * stride + i]) * Math::from_lane(weights[t] >> 16);
  }
  HWY_ALIGN std::uint16_t out[2][kRows];
  for (int i = 0; i < kVectorBytes; ++i) out[i % 2][i / 2] = Math::after_rows(sums[i]);
  return {hn::Load(DU16(), out[0]), hn::Load(DU16(), out[1])};
}

/// Calls `work` with the number of taps as a constant, or with 0 if there is no loop for that many.
template <class Math, class Work>
HWY_INLINE void with_count(int count, const Work& work) {
  constexpr int kFewest = Math::kFewestTaps;
  if (count == kFewest) return work(std::integral_constant<int, kFewest>());
  if (count == kFewest + 1) return work(std::integral_constant<int, kFewest + 1>());
  if (count == kFewest + 2) return work(std::integral_constant<int, kFewest + 2>());
  if (count == kFewest + 3) return work(std::integral_constant<int, kFewest + 3>());
  work(std::integral_constant<int, 0>());
}

/// Filters a strip of one plane vertically, and leaves a vector per source column in `columns`.
template <class Math, int Count>
HWY_NOINLINE void filter_vertically(const Plane& plane, const Taps& across, const Taps& down,
                                    int top, std::uint16_t* columns) {
  const std::ptrdiff_t width = across.end() - across.begin();
  const std::ptrdiff_t stride = plane.stride;
  const int count = down.count();
  for (int group = 0; group < kRows && top + group < down.outputs(); group += 8) {
    const std::uint8_t* from[8];
    const std::uint32_t* weights[8];
    for (int r = 0; r < 8; ++r) {
      const std::size_t y = std::min(top + group + r, down.outputs() - 1);
      from[r] = plane.at(across.begin(), down.first()[y]);
      weights[r] = down.weights() + y * count;
    }
    for (std::ptrdiff_t x = 0; x < width; x += kVectorBytes) {
      VU16 v[2][8];
#pragma GCC unroll 8
      for (int r = 0; r < 8; ++r) {
        const RowSums sums = Count == 0 && count > kMaxFastTaps
                                 ? sum_many_rows<Math>(from[r] + x, stride, weights[r], count)
                                 : sum_rows<Math, Count>(from[r] + x, stride, weights[r], count);
        v[0][r] = sums.even;
        v[1][r] = sums.odd;
      }
#pragma GCC unroll 2
      for (int parity = 0; parity < 2; ++parity) {
        transpose8(v[parity]);
        std::uint16_t* to = columns + (x + parity) * kRows + group;
        for (std::ptrdiff_t i = 0; i < 8; ++i)
          store_parts(v[parity][i], to + 2 * i * kRows, std::ptrdiff_t{16} * kVectorBytes);
      }
    }
  }
}

template <class Math, int Count>
HWY_INLINE void sum_columns(const std::uint16_t* HWY_RESTRICT columns, const Taps& across,
                            std::uint16_t* HWY_RESTRICT out, std::ptrdiff_t step,
                            const std::uint8_t* ahead) {
  const int count = Count != 0 ? Count : across.count();
  const std::uint32_t* weights = across.weights();
  const int* first = across.first();
  const std::ptrdiff_t begin = across.begin();
  for (int x = 0, outputs = across.outputs(); x < outputs; ++x, weights += count, out += step) {
    const std::uint16_t* from = columns + (first[x] - begin) * kRows;
    __builtin_prefetch(ahead + x * kRows, 1, 2);
    VU16 sum = initial_sum(count);
    for (int t = 0; t < count; ++t) {
      sum = hn::Add(sum, Math::times(hn::Load(DU16(), from + t * kRows), weights[t]));
    }
    hn::Store(Math::after_columns(sum), DU16(), out);
  }
}

template <class Math>
void sum_many_columns(const std::uint16_t* columns, const Taps& across, std::uint16_t* out,
                      std::ptrdiff_t step) {
  const std::uint32_t* weights = across.weights();
  for (int x = 0; x < across.outputs(); ++x, out += step) {
    const std::uint16_t* from =
        columns + std::ptrdiff_t{across.first()[x] - across.begin()} * kRows;
    typename Math::Sum sums[kRows] = {};
    for (int t = 0; t < across.count(); ++t, ++weights, from += kRows) {
      for (int r = 0; r < kRows; ++r)
        sums[r] += Math::from_lane(from[r]) * Math::from_lane(*weights >> 16);
    }
    for (int r = 0; r < kRows; ++r) out[r] = Math::after_columns(sums[r]);
  }
}

/// Writes a vector per output column, `step` values apart.
template <class Math>
void filter_plane(const Plane& plane, const Taps& across, const Taps& down, int top,
                  std::uint16_t* columns, std::uint16_t* out, std::ptrdiff_t step,
                  const std::uint8_t* ahead) {
  with_count<Math>(down.count(), [&](auto known) HWY_ATTR {
    filter_vertically<Math, known.value>(plane, across, down, top, columns);
  });
  if (across.count() > kMaxFastTaps) return sum_many_columns<Math>(columns, across, out, step);
  with_count<Math>(across.count(), [&](auto known) HWY_ATTR {
    sum_columns<Math, known.value>(columns, across, out, step, ahead);
  });
}

/// Rounds the filtered values of each column to bytes, in place. Y, Cb and Cr become R, G and B.
void finish_colors(ColorModel model, const Canvas& canvas, std::uint16_t* const (&colors)[3],
                   std::ptrdiff_t step) {
  const std::ptrdiff_t end = canvas.width * step;
  if (model != ColorModel::YCbCr) {
    for (int c = canvas.channels - 1; c >= 0; --c) {
      const std::uint16_t* from = colors[model == ColorModel::Gray ? 0 : c];
      std::uint16_t* to = colors[c];
      for (std::ptrdiff_t at = 0; at < end; at += step) {
        const VU16 value = hn::SaturatedAdd(hn::Load(DU16(), from + at), hn::Set(DU16(), 128));
        hn::Store(hn::ShiftRight<8>(value), DU16(), to + at);
      }
    }
    return;
  }
  // The sums have 6 fractional bits and the factors 14.
  const auto times = [](VI16 chroma, std::int16_t factor)
                         HWY_ATTR { return hn::MulHigh(chroma, hn::Set(DI16(), factor)); };
  const auto centered = [](const std::uint16_t* from) HWY_ATTR {
    return hn::BitCast(DI16(), hn::Xor(hn::Load(DU16(), from), hn::Set(DU16(), 0x8000)));
  };
  const auto put = [](VI16 sum, std::uint16_t* to) HWY_ATTR {
    hn::Store(hn::BitCast(DU16(), clamp_to_byte(hn::ShiftRight<6>(sum))), DU16(), to);
  };
  std::uint16_t* red = colors[0];
  std::uint16_t* green = colors[1];
  std::uint16_t* blue = colors[2];
  for (std::ptrdiff_t at = 0; at < end; at += step) {
    const VI16 luma = hn::BitCast(DI16(), hn::ShiftRight<2>(hn::Load(DU16(), red + at)));
    const VI16 y = hn::Add(luma, hn::Set(DI16(), 33));
    const VI16 cb = centered(green + at);
    const VI16 cr = centered(blue + at);
    put(hn::Add(y, times(cr, 22970)), red + at);
    put(hn::Add(y, hn::Add(times(cb, -5638), times(cr, -11700))), green + at);
    put(hn::Add(y, times(cb, 29032)), blue + at);
  }
}

/// Turns 16 vectors, one per byte of a row, into 16 bytes of each of kRows rows.
HWY_INLINE void write_tile(const std::uint16_t* from, std::uint8_t* to, std::ptrdiff_t stride) {
  VU16 v[8];
  for (int i = 0; i < 8; ++i, from += 2 * kRows) {
    v[i] = hn::Or(hn::Load(DU16(), from), hn::ShiftLeft<8>(hn::Load(DU16(), from + kRows)));
  }
  transpose8(v);
  for (int r = 0; r < 8; ++r) store_parts(v[r], to + r * stride, 8 * stride);
}

void write_rows(const std::uint16_t* values, std::ptrdiff_t bytes, int rows, std::uint8_t* to) {
  for (std::ptrdiff_t x = 0; x < bytes; x += 16) {
    if (rows == kRows && x + 16 <= bytes) {
      write_tile(values + x * kRows, to + x, bytes);
      continue;
    }
    std::uint8_t tile[kRows * 16];
    write_tile(values + x * kRows, tile, 16);
    for (int r = 0; r < rows; ++r) {
      std::memcpy(to + r * bytes + x, tile + r * 16, std::min<std::ptrdiff_t>(bytes - x, 16));
    }
  }
}

}  // namespace

void resample_strips(const Planes& planes, const Filters& filters, const Canvas& canvas,
                     Scratch<std::uint16_t>& scratch) {
  std::size_t widest = 0;
  for (const Taps* taps : {&filters.across(0), &filters.across(1)}) {
    widest = std::max<std::size_t>(widest, round_up(taps->end() - taps->begin(), kVectorBytes));
  }
  const std::ptrdiff_t width = canvas.width;
  std::uint16_t* columns = scratch.get((widest + 3 * width + 16) * kRows);
  // A vector per byte of an output row, in the order in which the canvas wants them.
  std::uint16_t* values = columns + kRows * widest;
  const std::ptrdiff_t step = (canvas.interleaved ? canvas.channels : 1) * kRows;
  const std::ptrdiff_t channel_step = (canvas.interleaved ? 1 : width) * kRows;
  std::uint16_t* const colors[3] = {values + canvas.channel_of(0) * channel_step,
                                    values + canvas.channel_of(1) * channel_step,
                                    values + canvas.channel_of(2) * channel_step};

  for (int top = 0; top < canvas.height; top += kRows) {
    const int count = std::min(kRows, canvas.height - top);
    for (int p = 0; p < planes.sampling().planes(); ++p) {
      // A batch's memory is rarely cached, and a strip writes to all of its rows at once.
      const std::uint8_t* out =
          canvas.interleaved ? canvas.at(0, 0, top) + p * count * width : canvas.at(p, 0, top);
      const Taps& across = filters.across(p);
      (across.is_signed() ? filter_plane<Signed>
                          : filter_plane<Unsigned>)(planes[p], across, filters.down(p), top,
                                                    columns, colors[p], step, out);
    }
    finish_colors(planes.sampling().model, canvas, colors, step);
    if (canvas.interleaved) {
      write_rows(values, width * canvas.channels, count, canvas.at(0, 0, top));
      continue;
    }
    for (int c = 0; c < canvas.channels; ++c) {
      write_rows(values + c * channel_step, width, count, canvas.at(c, 0, top));
    }
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(resample_strips);

void resample(const Planes& planes, const Filters& filters, const Canvas& canvas,
              Scratch<std::uint16_t>& scratch) {
  HWY_DYNAMIC_DISPATCH(resample_strips)(planes, filters, canvas, scratch);
}

}  // namespace stoker
#endif
