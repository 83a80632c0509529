// Vector types and operations that the kernels share. Highway compiles this once per target.
//
// Kernels think in blocks of 128 bits, and a vector holds one, two or four. So every target does
// the same arithmetic, in integers or exactly rounded floats, and gives the same pixels.

#if defined(STOKER_BASE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_BASE_SIMD_INL_H
#undef STOKER_BASE_SIMD_INL_H
#else
#define STOKER_BASE_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using DU8 = hn::CappedTag<std::uint8_t, 64>;
using DU16 = hn::Repartition<std::uint16_t, DU8>;
using DI16 = hn::Repartition<std::int16_t, DU8>;
using DU32 = hn::Repartition<std::uint32_t, DU8>;
using DI32 = hn::Repartition<std::int32_t, DU8>;
using DU64 = hn::Repartition<std::uint64_t, DU8>;
using DF32 = hn::Repartition<float, DU8>;
using VF32 = hn::Vec<DF32>;
using VU8 = hn::Vec<DU8>;
using VU16 = hn::Vec<DU16>;
using VI16 = hn::Vec<DI16>;
using VI32 = hn::Vec<DI32>;

constexpr int kVectorBytes = static_cast<int>(hn::MaxLanes(DU8()));
constexpr int kFloatLanes = kVectorBytes / 4;
constexpr int kVectorBlocks = kVectorBytes / 16;

// Highway 1.0.3 lacks a few operations, for which this names the intrinsic of the target's width.
#undef STOKER_X86
#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 64
#define STOKER_X86(name) _mm512_##name
#elif HWY_ARCH_X86 && HWY_MAX_BYTES == 32
#define STOKER_X86(name) _mm256_##name
#endif

/// Interleaves the lower (upper) halves of each block, in units of D's lane type.
template <class D, class V>
HWY_INLINE V zip_lower(V a, V b) {
  return hn::BitCast(hn::DFromV<V>(),
                     hn::InterleaveLower(D(), hn::BitCast(D(), a), hn::BitCast(D(), b)));
}
template <class D, class V>
HWY_INLINE V zip_upper(V a, V b) {
  return hn::BitCast(hn::DFromV<V>(),
                     hn::InterleaveUpper(D(), hn::BitCast(D(), a), hn::BitCast(D(), b)));
}

HWY_INLINE VI16 pairs_of(int a, int b) {
  const auto both = (static_cast<std::uint32_t>(a) & 0xFFFF) | static_cast<std::uint32_t>(b) << 16;
  return hn::BitCast(DI16(), hn::Set(DU32(), both));
}

/// a * x + b * y for each pair (x, y) of neighbouring lanes.
HWY_INLINE VI32 dot(VI16 pairs, int a, int b) {
  VI32 second = hn::Zero(DI32());
  const VI32 first =
      hn::ReorderWidenMulAccumulate(DI32(), pairs, pairs_of(a, b), hn::Zero(DI32()), second);
  return hn::RearrangeToOddPlusEven(first, second);
}

constexpr bool kAddDotIsOneStep = kVectorBytes == 64;

HWY_INLINE VI32 add_dot(VI32 sum, VI16 pairs, int a, int b) {
#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 64
  // Highway 1.0.3 checks that the processor has this instruction, but does not tell the compiler.
  asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(pairs.raw), "v"(pairs_of(a, b).raw));
  return sum;
#else
  return hn::Add(sum, dot(pairs, a, b));
#endif
}

/// In each block, a's four lanes and then b's, saturated to 16 bits.
HWY_INLINE VI16 narrow(VI32 a, VI32 b) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128
  return hn::ReorderDemote2To(DI16(), a, b);
#else
  const hn::Half<DI16> half;
  return hn::Combine(DI16(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

/// In each block, a's eight lanes and then b's, saturated to bytes.
HWY_INLINE VU8 narrow_to_bytes(VI16 a, VI16 b) {
#ifdef STOKER_X86
  return VU8{STOKER_X86(packus_epi16)(a.raw, b.raw)};
#else
  const hn::Half<DU8> half;
  return hn::Combine(DU8(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

/// In each block, two of a's four pairs of lanes and then the same two of b's.
template <int First>
HWY_INLINE VI16 every_other_pair(VI16 a, VI16 b) {
  const VF32 lower = hn::BitCast(DF32(), a);
  const VF32 upper = hn::BitCast(DF32(), b);
#ifdef STOKER_X86
  return hn::BitCast(DI16(),
                     VF32{STOKER_X86(shuffle_ps)(lower.raw, upper.raw, 0x88 + 0x55 * First)});
#else
  return hn::BitCast(DI16(), First == 0 ? hn::ConcatEven(DF32(), upper, lower)
                                        : hn::ConcatOdd(DF32(), upper, lower));
#endif
}

HWY_INLINE VI16 clamp_to_byte(VI16 v) {
  return hn::Min(hn::Max(v, hn::Zero(DI16())), hn::Set(DI16(), 255));
}

/// Transposes 4x4 units of 32 bits in each block.
template <class V>
HWY_INLINE void transpose4(V& a, V& b, V& c, V& d) {
  const V ab_low = zip_lower<DU32>(a, b);
  const V ab_high = zip_upper<DU32>(a, b);
  const V cd_low = zip_lower<DU32>(c, d);
  const V cd_high = zip_upper<DU32>(c, d);
  a = zip_lower<DU64>(ab_low, cd_low);
  b = zip_upper<DU64>(ab_low, cd_low);
  c = zip_lower<DU64>(ab_high, cd_high);
  d = zip_upper<DU64>(ab_high, cd_high);
}

/// Transposes 8x8 units of 16 bits in each block.
HWY_INLINE void transpose8(VU16 (&v)[8]) {
  VU16 t[8];
  for (int i = 0; i < 4; ++i) {
    t[i] = zip_lower<DU16>(v[2 * i], v[2 * i + 1]);
    t[i + 4] = zip_upper<DU16>(v[2 * i], v[2 * i + 1]);
  }
  transpose4(t[0], t[1], t[2], t[3]);
  transpose4(t[4], t[5], t[6], t[7]);
  for (int i = 0; i < 8; ++i) v[i] = t[i];
}

/// Stores the equal parts of a vector `stride` bytes apart, at any alignment.
template <int Parts = kVectorBlocks, class V>
HWY_INLINE void store_parts(V v, void* to, std::ptrdiff_t stride) {
  const hn::Repartition<std::uint8_t, hn::DFromV<V>> whole;
  const auto bytes = hn::BitCast(whole, v);
  auto* out = static_cast<std::uint8_t*>(to);
  if constexpr (Parts == 1) {
    hn::StoreU(bytes, whole, out);
  } else {
    const hn::Half<decltype(whole)> half;
    store_parts<Parts / 2>(hn::LowerHalf(half, bytes), out, stride);
    store_parts<Parts / 2>(hn::UpperHalf(half, bytes), out + Parts / 2 * stride, stride);
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
