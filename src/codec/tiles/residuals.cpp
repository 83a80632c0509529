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

/// Gives each lane the sum of all lanes up to it in its block of 128 bits.
template <class D>
HWY_INLINE hn::Vec<D> sums_in_blocks(D d, hn::Vec<D> v) {
  constexpr std::size_t kSize = sizeof(hn::TFromD<D>);
  if constexpr (kSize == 1) v = hn::Add(v, hn::ShiftLeftBytes<1>(d, v));
  if constexpr (kSize <= 2) v = hn::Add(v, hn::ShiftLeftBytes<2>(d, v));
  v = hn::Add(v, hn::ShiftLeftBytes<4>(d, v));
  return hn::Add(v, hn::ShiftLeftBytes<8>(d, v));
}

/// Fills each block with its last lane.
template <class D>
HWY_INLINE hn::Vec<D> last_in_blocks(D d, hn::Vec<D> v) {
  const VU8 in_block = hn::And(hn::Iota(DU8(), 0), hn::Set(DU8(), 15));
  const VU8 of_last = hn::Or(in_block, hn::Set(DU8(), 16 - sizeof(hn::TFromD<D>)));
  return hn::TableLookupBytes(v, hn::BitCast(d, of_last));
}

/// Gives each 32-bit lane the one that `places` names, and 0 where that is negative.
template <class D>
HWY_INLINE hn::Vec<D> words_from(D d, hn::Vec<D> v, VI32 places) {
  const auto indices = hn::IndicesFromVec(DI32(), hn::Max(places, hn::Zero(DI32())));
  const VI32 moved = hn::TableLookupLanes(hn::BitCast(DI32(), v), indices);
  return hn::BitCast(d, hn::AndNot(hn::BroadcastSignBit(places), moved));
}

/// Gives each lane the sum of all lanes up to it, and of `carry`, to which it then adds them all.
template <class D>
HWY_INLINE hn::Vec<D> running_sums(D d, hn::Vec<D> v, hn::Vec<D>& carry) {
  v = sums_in_blocks(d, v);
  const auto own = last_in_blocks(d, v);
  auto up_to_here = own;
  if constexpr (kVectorBlocks >= 2)
    up_to_here = hn::Add(up_to_here, words_from(d, up_to_here, hn::Iota(DI32(), -4)));
  if constexpr (kVectorBlocks >= 4)
    up_to_here = hn::Add(up_to_here, words_from(d, up_to_here, hn::Iota(DI32(), -8)));
  v = hn::Add(hn::Add(v, carry), hn::Sub(up_to_here, own));
  carry = hn::Add(carry, words_from(d, up_to_here, hn::Set(DI32(), kFloatLanes - 1)));
  return v;
}

/// `green` is null for a band that does not depend on it.
template <class T>
void add_up_band(const std::uint8_t* own, const std::uint8_t* green, std::size_t group_bytes,
                 const Rect& area, int rows, const Plane& plane) {
  const hn::Repartition<T, DU8> d;
  constexpr int kLanesOfT = kVectorBytes / sizeof(T);
  const int width = area.width();
  // The row above is kept here, since the output is not yet in the cache.
  alignas(64) T above[kLongestTileRow] = {};
  for (int y = 0; y < rows; ++y) {
    const std::ptrdiff_t start = std::ptrdiff_t{y} * width;
    T* out = plane.samples_at<T>(area.left, area.top + y);
    // The processor does not foresee the next tile's rows, which lie far apart.
    for (int x = width; x < 2 * width; x += 64 / sizeof(T)) __builtin_prefetch(out + x, 1, 2);
    auto carry = hn::Zero(d);
    for (int x = 0; x < width; x += kLanesOfT) {
      auto values = load_residuals(d, own + start + x, group_bytes);
      if (green != nullptr)
        values = hn::Add(values, load_residuals(d, green + start + x, group_bytes));
      values = hn::Add(running_sums(d, values, carry), hn::Load(d, above + x));
      hn::Store(values, d, above + x);
      hn::StoreU(values, d, out + x);
    }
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
