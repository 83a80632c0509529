// Writing bitmaps. Highway compiles this once per target.

#if defined(STOKER_CODEC_BITMAPS_PACK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CODEC_BITMAPS_PACK_INL_H
#undef STOKER_CODEC_BITMAPS_PACK_INL_H
#else
#define STOKER_CODEC_BITMAPS_PACK_INL_H
#endif

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

/// Without AVX-512, only 128 bits are packed by one instruction.
using DPack = hn::CappedTag<std::int16_t, kVectorBytes == 64 ? 32 : 8>;
using VPack = hn::Vec<DPack>;
constexpr std::size_t kPackLanes = hn::MaxLanes(DPack());

/// Stores the lanes that are kept, and a bit for each lane. It may write a vector, and 8 bytes.
HWY_INLINE void pack(VPack values, hn::Mask<DPack> kept, std::int16_t*& to, std::uint8_t* bits) {
  hn::StoreU(hn::Compress(values, kept), DPack(), to);
  to += hn::CountTrue(DPack(), kept);
  hn::StoreMaskBits(DPack(), kept, bits);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
