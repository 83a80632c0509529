#include "codec/tiles/residuals.h"

#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/tiles/residuals.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr int kLongestTileRow = 512;

/// One row of a band's residuals, before the subtraction of green's.
template <class T>
HWY_INLINE void residuals_of_row(const Plane& plane, const Rect& area, int y, T* HWY_RESTRICT out) {
  static constexpr T kNothing[kLongestTileRow] = {};
  const T* row = plane.samples_at<T>(area.left, y);
  const T* above = y == area.top ? kNothing : plane.samples_at<T>(area.left, y - 1);
  out[0] = row[0] - above[0];
  for (int x = 1, width = area.width(); x < width; ++x)
    out[x] = row[x] - row[x - 1] - above[x] + above[x - 1];
}

template <class T>
HWY_INLINE void split_row(const T* values, int width, std::size_t group_bytes,
                          std::uint8_t* HWY_RESTRICT out) {
  for (std::size_t byte = 0; byte < sizeof(T); ++byte, out += group_bytes) {
    for (int x = 0; x < width; ++x) {
      const T sign = T{0} - (values[x] >> (8 * sizeof(T) - 1));
      const T folded = sizeof(T) == 1 ? values[x] : static_cast<T>(values[x] << 1 ^ sign);
      out[x] = static_cast<std::uint8_t>(folded >> 8 * byte);
    }
  }
}

template <class T>
void take_all(const TilesHeader& header, const Planes& planes, const Rect& area,
              std::uint8_t* out) {
  const int width = area.width();
  const std::size_t group_bytes = std::size_t{1} * width * area.height() * header.bands.count;
  T own[kLongestTileRow];
  T green[kLongestTileRow];
  for (int band = 0; band < header.bands.count; ++band) {
    for (int y = area.top; y < area.bottom; ++y, out += width) {
      residuals_of_row(planes[band], area, y, own);
      if (header.uses_green() && (band == 0 || band == 2)) {
        residuals_of_row(planes[1], area, y, green);
        for (int x = 0; x < width; ++x) own[x] -= green[x];
      }
      split_row(own, width, group_bytes, out);
    }
  }
}

/// A vector of residuals, from the bytes in each group.
template <class D>
HWY_INLINE hn::Vec<D> load_residuals(D d, const std::uint8_t* from, std::size_t group_bytes) {
  using T = hn::TFromD<D>;
  if constexpr (sizeof(T) == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Rebind<std::uint8_t, D> bytes;
    auto folded = hn::Zero(d);
    for (std::size_t byte = sizeof(T); byte-- > 0;) {
      const auto part = hn::PromoteTo(d, hn::LoadU(bytes, from + byte * group_bytes));
      folded = hn::Or(hn::ShiftLeft<8>(folded), part);
    }
    const auto sign = hn::Sub(hn::Zero(d), hn::And(folded, hn::Set(d, 1)));
    return hn::Xor(hn::ShiftRight<1>(folded), sign);
  }
}

/// Gives each lane the sum of all lanes up to it.
template <class D>
HWY_INLINE hn::Vec<D> running_sums(D d, hn::Vec<D> v) {
  constexpr std::size_t kSize = sizeof(hn::TFromD<D>);
  if constexpr (kSize == 1) v = hn::Add(v, hn::ShiftLeftBytes<1>(d, v));
  if constexpr (kSize <= 2) v = hn::Add(v, hn::ShiftLeftBytes<2>(d, v));
  v = hn::Add(v, hn::ShiftLeftBytes<4>(d, v));
  return hn::Add(v, hn::ShiftLeftBytes<8>(d, v));
}

/// `green` is null for a band that does not depend on it.
template <class T>
void add_up_band(const std::uint8_t* own, const std::uint8_t* green, std::size_t group_bytes,
                 const Rect& area, int rows, const Plane& plane) {
  constexpr int kBlockLanes = 16 / sizeof(T);
  const hn::FixedTag<T, kBlockLanes> d;
  const hn::FixedTag<std::uint8_t, 16> bytes;
  const auto last_lane = hn::BitCast(
      d, hn::Or(hn::Iota(bytes, 0), hn::Set(bytes, static_cast<std::uint8_t>(16 - sizeof(T)))));
  static constexpr T kNothing[kLongestTileRow] = {};
  const int width = area.width();
  const T* above = kNothing;
  for (int y = 0; y < rows; ++y) {
    const std::ptrdiff_t start = std::ptrdiff_t{y} * width;
    T* out = plane.samples_at<T>(area.left, area.top + y);
    // The processor does not see that the next tile's rows will be written, since they lie far
    // apart.
    for (int x = width; x < 2 * width; x += 64 / sizeof(T)) __builtin_prefetch(out + x, 1, 2);
    auto carry = hn::Zero(d);
    for (int x = 0; x < width; x += kBlockLanes) {
      auto sums = load_residuals(d, own + start + x, group_bytes);
      if (green != nullptr) sums = hn::Add(sums, load_residuals(d, green + start + x, group_bytes));
      sums = running_sums(d, sums);
      hn::StoreU(hn::Add(hn::Add(sums, carry), hn::LoadU(d, above + x)), d, out + x);
      carry = hn::Add(carry, hn::TableLookupBytes(sums, last_lane));
    }
    above = out;
  }
}

}  // namespace

void take_tile_residuals(const TilesHeader& header, const Planes& planes, const Rect& area,
                         std::uint8_t* residuals) {
  if (header.bands.sample_bytes == 1)
    return take_all<std::uint8_t>(header, planes, area, residuals);
  if (header.bands.sample_bytes == 2)
    return take_all<std::uint16_t>(header, planes, area, residuals);
  take_all<std::uint32_t>(header, planes, area, residuals);
}

void add_up_tile(const TilesHeader& header, const std::uint8_t* residuals, const Rect& area,
                 int rows, const Planes& planes) {
  const std::size_t pixels = std::size_t{1} * area.width() * area.height();
  auto* add_up = add_up_band<std::uint8_t>;
  if (header.bands.sample_bytes == 2) add_up = add_up_band<std::uint16_t>;
  if (header.bands.sample_bytes == 4) add_up = add_up_band<std::uint32_t>;
  for (int band = 0; band < planes.sampling().planes(); ++band) {
    const bool from_green = header.uses_green() && (band == 0 || band == 2);
    add_up(residuals + band * pixels, from_green ? residuals + pixels : nullptr,
           pixels * header.bands.count, area, rows, planes[band]);
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(take_tile_residuals);
HWY_EXPORT(add_up_tile);

void take_residuals(const TilesHeader& header, const Planes& planes, const Rect& area,
                    std::uint8_t* residuals) {
  HWY_DYNAMIC_DISPATCH(take_tile_residuals)(header, planes, area, residuals);
}

void add_up_residuals(const TilesHeader& header, const std::uint8_t* residuals, const Rect& area,
                      int rows, const Planes& planes) {
  HWY_DYNAMIC_DISPATCH(add_up_tile)(header, residuals, area, rows, planes);
}

}  // namespace stoker
#endif
