// Reading bitmaps. Highway compiles this once per target.

#if defined(STOKER_CODEC_BITMAPS_SPREAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CODEC_BITMAPS_SPREAD_INL_H
#undef STOKER_CODEC_BITMAPS_SPREAD_INL_H
#else
#define STOKER_CODEC_BITMAPS_SPREAD_INL_H
#endif

#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/simd-inl.h"
#include "codec/bitmaps/numbers.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

HWY_INLINE const std::uint8_t* take(ByteSpan& rest, std::size_t bytes) {
  if (bytes > rest.size()) fail_tiles("a tile is shorter than its bitmaps say");
  return std::exchange(rest, rest.subspan(bytes)).data();
}

/// The same slice of the list that has an item for each set bit.
HWY_INLINE Slice under_set_bits(const std::uint8_t* bitmap, const Slice& bits) {
  std::size_t word = 0;
  unsigned sum = 0;
  const auto count_up_to = [&](unsigned bit) HWY_ATTR {
#pragma GCC unroll 1
    for (; word < bit / 64; ++word) sum += std::popcount(load<std::uint64_t>(bitmap + 8 * word));
    const std::uint64_t below = (std::uint64_t{1} << bit % 64) - 1;
    return sum + std::popcount(load<std::uint64_t>(bitmap + 8 * word) & below);
  };
  return {count_up_to(bits.begin), count_up_to(bits.end), count_up_to(bits.count)};
}

// spread(d, bits, from) returns a vector whose lanes under the set bits have the next values of
// `from`, which it moves on, and whose other lanes are zero. It may load a whole vector from there.

#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 64

using DSpreadBytes = DU8;

HWY_INLINE VU8 spread(DU8 d, const std::uint8_t* bits, const std::uint8_t*& from) {
  const auto mask = load<std::uint64_t>(bits);
  const VU8 packed = hn::LoadU(d, std::exchange(from, from + std::popcount(mask)));
  return VU8{_mm512_maskz_expand_epi8(mask, packed.raw)};
}

HWY_INLINE VI16 spread(DI16 d, const std::uint8_t* bits, const std::int16_t*& from) {
  const auto mask = load<std::uint32_t>(bits);
  const VI16 packed = hn::LoadU(d, std::exchange(from, from + std::popcount(mask)));
  return VI16{_mm512_maskz_expand_epi16(mask, packed.raw)};
}

#else

/// By eight bits, the byte shuffle that spreads values of this size over them.
template <int Size>
alignas(16) constexpr auto kSpreadShuffles = [] {
  std::array<std::array<std::uint8_t, 8UL * Size>, 256> shuffles{};
  for (int bits = 0; bits < 256; ++bits) {
    for (int at = 0, next = 0; at < 8 * Size; ++at)
      shuffles[bits][at] = (bits >> at / Size & 1) != 0 ? next++ : 0x80;
  }
  return shuffles;
}();

using DSpreadBytes = hn::CappedTag<std::uint8_t, 8>;

/// The values and the shuffles for each eight lanes of a vector, as bytes.
template <class D>
HWY_INLINE auto gather_for_spread(D d, const std::uint8_t* bits, const hn::TFromD<D>*& from) {
  const hn::Repartition<std::uint8_t, D> bytes;
  struct Gathered {
    hn::Vec<decltype(bytes)> values;
    hn::Vec<decltype(bytes)> shuffle;
  };
  if constexpr (hn::MaxLanes(D()) == 8) {
    const auto values = hn::LoadU(d, std::exchange(from, from + std::popcount(unsigned{*bits})));
    return Gathered{hn::BitCast(bytes, values),
                    hn::Load(bytes, kSpreadShuffles<sizeof *from>[*bits].data())};
  } else {
    const auto lower = gather_for_spread(hn::Half<D>(), bits, from);
    const auto upper = gather_for_spread(hn::Half<D>(), bits + 1, from);
    return Gathered{hn::Combine(bytes, upper.values, lower.values),
                    hn::Combine(bytes, upper.shuffle, lower.shuffle)};
  }
}

template <class D>
HWY_INLINE hn::Vec<D> spread(D d, const std::uint8_t* bits, const hn::TFromD<D>*& from) {
  const auto gathered = gather_for_spread(d, bits, from);
  return hn::BitCast(d, hn::TableLookupBytesOr0(gathered.values, gathered.shuffle));
}

#endif

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
