// The operations on single pixels and the blur are written in vectors; the rest are plain loops,
// which the compiler vectorises. None fuses a product with a sum, so every target gives the same
// bytes.

#include "image/kernels/color.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/color.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

using Byte = std::uint8_t;

using DBytes = hn::Rebind<Byte, DF32>;

HWY_INLINE Byte to_byte(float value) {
  return static_cast<Byte>(static_cast<int>(value < 0 ? 0 : value > 255 ? 255 : value));
}

HWY_INLINE VF32 all(float value) { return hn::Set(DF32(), value); }
HWY_INLINE VF32 load_floats(const Byte* from) {
  return hn::ConvertTo(DF32(), hn::PromoteTo(DI32(), hn::LoadU(DBytes(), from)));
}
/// Cuts off the fraction, and saturates.
HWY_INLINE void store_bytes(VF32 values, Byte* to) {
  hn::StoreU(hn::DemoteTo(DBytes(), hn::ConvertTo(DI32(), values)), DBytes(), to);
}

/// Calls `change(vectors)` on the three planes' values, and stores what it leaves.
template <class Change>
HWY_INLINE void change_planes(Byte* a, Byte* b, Byte* c, std::size_t count, const Change& change) {
  const auto step = [&](Byte* x, Byte* y, Byte* z) HWY_ATTR {
    VF32 v[3] = {load_floats(x), load_floats(y), load_floats(z)};
    change(v);
    store_bytes(v[0], x);
    store_bytes(v[1], y);
    store_bytes(v[2], z);
  };
  std::size_t i = 0;
  for (; i + kFloatLanes <= count; i += kFloatLanes) step(a + i, b + i, c + i);
  Byte tails[3][kFloatLanes] = {};
  Byte* const planes[3] = {a + i, b + i, c + i};
  for (int p = 0; p < 3; ++p) std::memcpy(tails[p], planes[p], count - i);
  step(tails[0], tails[1], tails[2]);
  for (int p = 0; p < 3; ++p) std::memcpy(planes[p], tails[p], count - i);
}

/// Rounded down.
HWY_INLINE VF32 gray_of(const VF32 (&v)[3]) {
  const VF32 sum = hn::Add(hn::Add(hn::Mul(v[0], all(0.2989F)), hn::Mul(v[1], all(0.587F))),
                           hn::Mul(v[2], all(0.114F)));
  return hn::Floor(sum);
}

/// In sixths of a turn, from 0 to 6.
HWY_INLINE VF32 turned_hue(const VF32 (&v)[3], VF32 highest, VF32 chroma, float sixths) {
  const auto by_sector = [&](VF32 reddish, VF32 greenish, VF32 bluish) HWY_ATTR {
    return hn::IfThenElse(hn::Eq(highest, v[0]), reddish,
                          hn::IfThenElse(hn::Eq(highest, v[1]), greenish, bluish));
  };
  const VF32 lean = by_sector(hn::Sub(v[1], v[2]), hn::Sub(v[2], v[0]), hn::Sub(v[0], v[1]));
  const VF32 hue = hn::Add(by_sector(all(sixths), all(sixths + 2), all(sixths + 4)),
                           hn::Div(lean, hn::Max(chroma, all(1))));
  return hn::Sub(hue, hn::Mul(hn::Floor(hn::Mul(hue, all(1.0F / 6))), all(6)));
}

/// A channel is full within a sixth of a turn from its own hue, and falls over the next sixth.
HWY_INLINE VF32 hue_channel(VF32 hue, int channel, VF32 lowest, VF32 chroma) {
  const VF32 apart = hn::Abs(hn::Sub(hue, all(2.0F * static_cast<float>(channel))));
  const VF32 share = hn::Sub(all(2), hn::Min(apart, hn::Sub(all(6), apart)));
  return hn::Add(lowest, hn::Mul(chroma, hn::Min(hn::Max(share, all(0)), all(1))));
}

int mirrored(int at, int length) {
  if (length == 1) return 0;
  at = std::abs(at) % (2 * length - 2);
  return at < length ? at : 2 * length - 2 - at;
}

}  // namespace

void scale_bytes(Byte* values, std::size_t count, float factor, float offset) {
  const std::size_t third = count / 3;
  change_planes(values, values + third, values + 2 * third, third, [&](VF32(&v)[3]) HWY_ATTR {
    for (VF32& one : v) one = hn::Add(hn::Mul(one, all(factor)), all(offset));
  });
  for (std::size_t i = 3 * third; i < count; ++i)
    values[i] = to_byte(static_cast<float>(values[i]) * factor + offset);
}

std::uint64_t sum_gray(Byte* red, Byte* green, Byte* blue, std::size_t count) {
  constexpr std::size_t kExact = 1 << 16;  // a float holds such a sum exactly
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < count; i += kExact) {
    VF32 sums = all(0);
    change_planes(red + i, green + i, blue + i, HWY_MIN(kExact, count - i),
                  [&](const VF32(&v)[3]) HWY_ATTR { sums = hn::Add(sums, gray_of(v)); });
    total += static_cast<std::uint64_t>(hn::GetLane(hn::SumOfLanes(DF32(), sums)));
  }
  return total;
}

void blend_with_gray(Byte* red, Byte* green, Byte* blue, std::size_t count, float factor,
                     float rest) {
  change_planes(red, green, blue, count, [&](VF32(&v)[3]) HWY_ATTR {
    const VF32 gray = hn::Mul(gray_of(v), all(rest));
    for (VF32& one : v) one = hn::Add(hn::Mul(one, all(factor)), gray);
  });
}

void turn_hue(Byte* red, Byte* green, Byte* blue, std::size_t count, float sixths) {
  change_planes(red, green, blue, count, [&](VF32(&v)[3]) HWY_ATTR {
    const VF32 highest = hn::Max(v[0], hn::Max(v[1], v[2]));
    const VF32 lowest = hn::Min(v[0], hn::Min(v[1], v[2]));
    const VF32 chroma = hn::Sub(highest, lowest);
    const VF32 hue = turned_hue(v, highest, chroma, sixths);
    for (int c = 0; c < 3; ++c)
      v[c] = hn::Mul(hue_channel(hue, c, lowest, chroma), all(255.999F / 255));
  });
}

void shift_hsv_planes(Byte* red, Byte* green, Byte* blue, std::size_t count, float sixths,
                      float saturation, float value) {
  change_planes(red, green, blue, count, [&](VF32(&v)[3]) HWY_ATTR {
    const auto within = [](VF32 x, float most)
                            HWY_ATTR { return hn::Min(hn::Max(x, all(0)), all(most)); };
    const VF32 highest = hn::Max(v[0], hn::Max(v[1], v[2]));
    const VF32 chroma = hn::Sub(highest, hn::Min(v[0], hn::Min(v[1], v[2])));
    const VF32 hue = turned_hue(v, highest, chroma, sixths);
    const VF32 top = within(hn::Add(highest, all(value)), 255);
    const VF32 share =
        within(hn::Add(hn::Div(chroma, hn::Max(highest, all(1))), all(saturation)), 1);
    const VF32 span = hn::IfThenZeroElse(hn::Eq(chroma, all(0)), hn::Mul(share, top));
    for (int c = 0; c < 3; ++c)
      v[c] = hn::Add(hue_channel(hue, c, hn::Sub(top, span), span), all(0.5F));
  });
}

void sharpen_plane(const Byte* from, Byte* to, int width, int height, float rest) {
  for (std::ptrdiff_t y = 1; y + 1 < height; ++y) {
    const Byte* HWY_RESTRICT row = from + y * width;
    const Byte* HWY_RESTRICT up = row - width;
    const Byte* HWY_RESTRICT down = row + width;
    Byte* HWY_RESTRICT out = to + y * width;
    for (int x = 1; x + 1 < width; ++x) {
      const auto sum =
          static_cast<std::uint16_t>(up[x - 1] + up[x] + up[x + 1] + row[x - 1] + 5 * row[x] +
                                     row[x + 1] + down[x - 1] + down[x] + down[x + 1] + 6);
      const int smooth = sum / 13;
      out[x] = to_byte(static_cast<float>(row[x]) + static_cast<float>(smooth - row[x]) * rest);
    }
  }
}

/// Values have 8 fractional bits. `weights` add up to 65,535, and each but the first is for the
/// mean of two values. `memory` has room for the width, twice the radius and a vector.
void blur_plane(const Byte* from, Byte* to, int width, int height, const std::uint16_t* weights,
                int radius, std::uint16_t* memory) {
  constexpr int kLanes = kVectorBytes / 2;
  const hn::Rebind<Byte, DU16> bytes;
  const auto weighted = [&](int t, VU16 values)
                            HWY_ATTR { return hn::MulHigh(values, hn::Set(DU16(), weights[t])); };
  // Each product loses half a step on average.
  const VU16 lost = hn::Set(DU16(), static_cast<std::uint16_t>(radius / 2 + 1));
  std::uint16_t* column = memory + radius;
  std::vector<const Byte*> rows(2 * radius + 1);
  for (int y = 0; y < height; ++y, to += width) {
    for (int t = -radius; t <= radius; ++t) {
      const bool inside = y + t >= 0 && y + t < height;
      rows[radius + t] = from + std::ptrdiff_t{inside ? y + t : mirrored(y + t, height)} * width;
    }
    for (int x = 0; x < width; x += kLanes) {
      const auto load = [&](int t) HWY_ATTR {
        return hn::PromoteTo(DU16(), hn::LoadU(bytes, rows[radius + t] + x));
      };
      VU16 sum = hn::Add(lost, weighted(0, hn::ShiftLeft<8>(load(0))));
      for (int t = 1; t <= radius; ++t)
        sum = hn::SaturatedAdd(sum, weighted(t, hn::ShiftLeft<7>(hn::Add(load(-t), load(t)))));
      hn::StoreU(sum, DU16(), column + x);
    }
    for (int t = 1; t <= radius; ++t) {
      column[-t] = column[t < width ? t : mirrored(-t, width)];
      column[width - 1 + t] = column[t < width ? width - 1 - t : mirrored(width - 1 + t, width)];
    }
    for (int x = 0; x < width; x += kLanes) {
      const auto load = [&](int t) HWY_ATTR { return hn::LoadU(DU16(), column + x + t); };
      VU16 sum = hn::SaturatedAdd(hn::Add(lost, hn::Set(DU16(), 128)), weighted(0, load(0)));
      for (int t = 1; t <= radius; ++t)
        sum = hn::SaturatedAdd(sum, weighted(t, hn::AverageRound(load(-t), load(t))));
      // What spills past the row is written again by the next one.
      const auto pixels = hn::DemoteTo(bytes, hn::BitCast(DI16(), hn::ShiftRight<8>(sum)));
      hn::StoreU(pixels, bytes, to + x);
    }
  }
}

void mix_bytes(const Byte* HWY_RESTRICT first, const Byte* HWY_RESTRICT second,
               Byte* HWY_RESTRICT out, std::size_t count, float share) {
  const auto own = static_cast<std::uint32_t>(std::lround(share * 65536));
  for (std::size_t i = 0; i < count; ++i)
    out[i] = (first[i] * own + second[i] * (65536 - own) + 32768) >> 16;
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(scale_bytes);
HWY_EXPORT(sum_gray);
HWY_EXPORT(blend_with_gray);
HWY_EXPORT(turn_hue);
HWY_EXPORT(shift_hsv_planes);
HWY_EXPORT(sharpen_plane);
HWY_EXPORT(blur_plane);
HWY_EXPORT(mix_bytes);

namespace {

using Counts = std::array<std::size_t, 256>;

/// Replaces each channel's values by `table_for(its histogram)[value]`.
template <class TableFor>
void remap_channels(const Canvas& canvas, const TableFor& table_for) {
  const std::size_t count = canvas.pixels();
  for (int c = 0; c < canvas.channels; ++c) {
    std::uint8_t* values = canvas.at(c, 0, 0);
    // Equal neighbours would otherwise wait for each other's counter.
    std::array<std::array<std::uint32_t, 256>, 4> partial{};
    for (std::size_t i = 0; i < count; ++i) ++partial[i % 4][values[i]];
    Counts counts{};
    for (std::size_t i = 0; i < 1024; ++i) counts[i % 256] += partial[i / 256][i % 256];
    int lowest = 0;
    int highest = 255;
    while (counts[lowest] == 0) ++lowest;
    while (counts[highest] == 0) --highest;
    std::array<std::uint8_t, 256> table{};
    if (!table_for(counts, lowest, highest, table)) continue;
    for (std::size_t i = 0; i < count; ++i) values[i] = table[values[i]];
  }
}

const std::uint8_t* copy_of(const Canvas& canvas, int channel, std::uint8_t* to) {
  std::memcpy(to, canvas.at(channel, 0, 0), canvas.pixels());
  return to;
}

/// `weights` run from the centre outwards.
void blur(const Canvas& canvas, const std::vector<float>& weights, Scratch<std::uint8_t>& scratch) {
  const int radius = static_cast<int>(weights.size()) - 1;
  // Rounding the running sum makes the weights add up exactly.
  std::vector<std::uint16_t> fixed(weights.size());
  double sum = 0;
  long given = 0;
  for (int t = radius; t > 0; --t) {
    sum += 2 * 65535.0 * weights[t];
    fixed[t] = static_cast<std::uint16_t>(std::lround(sum) - given);
    given += fixed[t];
  }
  fixed[0] = static_cast<std::uint16_t>(65535 - given);

  const std::size_t row_bytes = std::size_t{2} * (canvas.width + 2 * radius) + Planes::kOverread;
  std::uint8_t* memory = scratch.get(row_bytes + canvas.pixels() + Planes::kOverread);
  std::uint8_t* blurred = memory + row_bytes;
  for (int c = 0; c < canvas.channels; ++c) {
    HWY_DYNAMIC_DISPATCH(blur_plane)(canvas.at(c, 0, 0), blurred, canvas.width, canvas.height,
                                     fixed.data(), radius,
                                     reinterpret_cast<std::uint16_t*>(memory));
    std::memcpy(canvas.at(c, 0, 0), blurred, canvas.pixels());
  }
}

}  // namespace

void adjust_brightness(const Canvas& canvas, double factor) {
  HWY_DYNAMIC_DISPATCH(scale_bytes)(canvas.data, canvas.bytes(), static_cast<float>(factor), 0);
}

void adjust_contrast(const Canvas& canvas, double factor) {
  std::uint64_t sum = 0;
  if (canvas.channels == 3) {
    sum = HWY_DYNAMIC_DISPATCH(sum_gray)(canvas.at(0, 0, 0), canvas.at(1, 0, 0), canvas.at(2, 0, 0),
                                         canvas.pixels());
  } else {
    for (std::size_t i = 0; i < canvas.pixels(); ++i) sum += canvas.data[i];
  }
  const double mean = static_cast<double>(sum) / static_cast<double>(canvas.pixels());
  HWY_DYNAMIC_DISPATCH(scale_bytes)(canvas.data, canvas.bytes(), static_cast<float>(factor),
                                    static_cast<float>(mean * (1 - factor)));
}

void adjust_saturation(const Canvas& canvas, double factor) {
  if (canvas.channels == 1) return;
  HWY_DYNAMIC_DISPATCH(blend_with_gray)(canvas.at(0, 0, 0), canvas.at(1, 0, 0), canvas.at(2, 0, 0),
                                        canvas.pixels(), static_cast<float>(factor),
                                        static_cast<float>(1 - factor));
}

void make_gray(const Canvas& canvas) { adjust_saturation(canvas, 0); }

void adjust_hue(const Canvas& canvas, double turns) {
  if (canvas.channels == 1) return;
  HWY_DYNAMIC_DISPATCH(turn_hue)(canvas.at(0, 0, 0), canvas.at(1, 0, 0), canvas.at(2, 0, 0),
                                 canvas.pixels(),
                                 static_cast<float>(6 * (turns - std::floor(turns))));
}

void shift_hsv(const Canvas& canvas, double turns, double saturation, double value) {
  if (canvas.channels == 1) return adjust_levels(canvas, 0, 1, 1, value);
  HWY_DYNAMIC_DISPATCH(shift_hsv_planes)(
      canvas.at(0, 0, 0), canvas.at(1, 0, 0), canvas.at(2, 0, 0), canvas.pixels(),
      static_cast<float>(6 * (turns - std::floor(turns))), static_cast<float>(saturation / 255),
      static_cast<float>(value));
}

void adjust_levels(const Canvas& canvas, int channel, double gamma, double gain, double offset) {
  const std::span values(canvas.at(channel, 0, 0), canvas.pixels());
  if (gamma == 1) {
    return HWY_DYNAMIC_DISPATCH(scale_bytes)(values.data(), values.size(), static_cast<float>(gain),
                                             static_cast<float>(offset));
  }
  std::array<std::uint8_t, 256> table{};
  for (int level = 0; level < 256; ++level)
    table[level] = static_cast<std::uint8_t>(
        std::clamp(255 * std::pow(level / 255.0, gamma) * gain + offset, 0.0, 255.0));
  for (std::uint8_t& value : values) value = table[value];
}

void adjust_sharpness(const Canvas& canvas, double factor, Scratch<std::uint8_t>& scratch) {
  for (int c = 0; c < canvas.channels; ++c) {
    HWY_DYNAMIC_DISPATCH(sharpen_plane)(copy_of(canvas, c, scratch.get(canvas.pixels())),
                                        canvas.at(c, 0, 0), canvas.width, canvas.height,
                                        static_cast<float>(1 - factor));
  }
}

void gaussian_blur(const Canvas& canvas, int kernel_size, double sigma,
                   Scratch<std::uint8_t>& scratch) {
  // Past four sigmas, the weights add up to a fiftieth of a grey level.
  const int radius = std::min(kernel_size / 2, static_cast<int>(std::ceil(4 * sigma)));
  const auto bell = [&](int t) { return std::exp(-0.5 * t * t / (sigma * sigma)); };
  double sum = 0;
  for (int t = -radius; t <= radius; ++t) sum += bell(t);
  std::vector<float> weights(radius + 1);
  for (int t = 0; t <= radius; ++t) weights[t] = static_cast<float>(bell(t) / sum);
  blur(canvas, weights, scratch);
}

void box_blurs(const Canvas& canvas, double sigma, Scratch<std::uint8_t>& scratch) {
  // Each box has a third of the variance: whole pixels out to `inner`, and a part of the next.
  const double variance = sigma * sigma / 3;
  const auto inner = static_cast<int>((std::sqrt(12 * variance + 1) - 1) / 2);
  const double whole = 2.0 * inner + 1;
  const double part =
      whole * (variance - inner * (inner + 1) / 3.0) / (2 * ((inner + 1) * (inner + 1) - variance));
  const auto box = [&](int t) {
    return (std::abs(t) <= inner ? 1 : std::abs(t) == inner + 1 ? part : 0) / (whole + 2 * part);
  };
  std::vector<float> weights(3 * inner + 4);
  for (int t = 0; t < std::ssize(weights); ++t) {
    for (int first = -inner - 1; first <= inner + 1; ++first) {
      for (int second = -inner - 1; second <= inner + 1; ++second)
        weights[t] += static_cast<float>(box(first) * box(second) * box(t - first - second));
    }
  }
  blur(canvas, weights, scratch);
}

void posterize(const Canvas& canvas, int bits) {
  const auto kept = static_cast<std::uint8_t>(0xFF00 >> bits);
  std::for_each(canvas.data, canvas.data + canvas.bytes(),
                [=](std::uint8_t& value) { value &= kept; });
}

void solarize(const Canvas& canvas, double threshold) {
  if (threshold > 255) return;
  const auto lowest = static_cast<std::uint8_t>(std::ceil(threshold));
  std::for_each(canvas.data, canvas.data + canvas.bytes(),
                [=](std::uint8_t& value) { value = value >= lowest ? 255 - value : value; });
}

void brighten_shadows(const Canvas& canvas, int amount) {
  const auto added = static_cast<std::uint8_t>(std::min(amount, 128));
  std::for_each(canvas.data, canvas.data + canvas.bytes(),
                [=](std::uint8_t& value) { value = value < 128 ? value + added : value; });
}

void auto_contrast(const Canvas& canvas) {
  remap_channels(canvas, [](const Counts& /*counts*/, int lowest, int highest, auto& table) {
    const float step = static_cast<float>(highest - lowest) * (1.0F / 255);
    for (int value = lowest + 1; value <= highest; ++value) {
      table[value] =
          static_cast<std::uint8_t>(std::min(static_cast<float>(value - lowest) / step, 255.0F));
    }
    return highest > lowest;
  });
}

void equalize(const Canvas& canvas) {
  remap_channels(canvas, [&](const Counts& counts, int /*lowest*/, int highest, auto& table) {
    const std::size_t step = (canvas.pixels() - counts[highest]) / 255;
    if (step == 0) return false;
    for (std::size_t value = 1, below = 0; value < 256; ++value) {
      below += counts[value - 1];
      table[value] = std::min<std::size_t>((below + step / 2) / step, 255);
    }
    return true;
  });
}

void mix_pixels(const std::uint8_t* first, const std::uint8_t* second, double share,
                const Canvas& out) {
  HWY_DYNAMIC_DISPATCH(mix_bytes)(first, second, out.data, out.bytes(), static_cast<float>(share));
}

}  // namespace stoker
#endif
