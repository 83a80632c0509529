#include "codec/jpeg/unstuff.h"

#include <algorithm>
#include <bit>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/jpeg/unstuff.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 64

/// Takes 64 bytes at a time, and stops before those that hold a marker or the last byte.
Unstuffed unstuff_vectors(ByteSpan from, std::uint8_t* to) {
  Unstuffed done;
  while (done.read + 1 < from.size()) {
    const std::uint8_t* at = from.data() + done.read;
    const std::size_t count = std::min<std::size_t>(from.size() - done.read - 1, 64);
    const std::uint64_t inside = ~std::uint64_t{0} >> (64 - count);
    const __m512i bytes = _mm512_maskz_loadu_epi8(inside, at);
    const __m512i following = _mm512_maskz_loadu_epi8(inside, at + 1);
    const std::uint64_t all_ones = _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(-1));
    if (_mm512_mask_test_epi8_mask(all_ones, following, following) != 0) break;
    const std::uint64_t kept = inside & ~(all_ones << 1);
    _mm512_mask_storeu_epi8(to + done.written, inside, _mm512_maskz_compress_epi8(kept, bytes));
    done.written += std::popcount(kept);
    done.read += count;
    if (HWY_UNLIKELY(at[count - 1] == 0xFF)) ++done.read;
  }
  return done;
}

#else

/// Without an instruction that packs bytes, all the work is left to memchr and memcpy.
Unstuffed unstuff_vectors(ByteSpan /*from*/, std::uint8_t* /*to*/) { return {}; }

#endif

}  // namespace

Unstuffed unstuff_bytes(ByteSpan from, std::uint8_t* to) {
  Unstuffed done = unstuff_vectors(from, to);
  while (done.read < from.size()) {
    const ByteSpan rest = from.subspan(done.read);
    const auto* found =
        static_cast<const std::uint8_t*>(std::memchr(rest.data(), 0xFF, rest.size()));
    const std::size_t plain = found == nullptr ? rest.size() : found - rest.data();
    const bool stuffed = plain + 1 < rest.size() && rest[plain + 1] == 0;
    std::memcpy(to + done.written, rest.data(), plain + (stuffed ? 1 : 0));
    done.written += plain + (stuffed ? 1 : 0);
    done.read += plain + (stuffed ? 2 : 0);
    if (!stuffed) break;
  }
  return done;
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(unstuff_bytes);

Unstuffed unstuff(ByteSpan from, std::uint8_t* to) {
  return HWY_DYNAMIC_DISPATCH(unstuff_bytes)(from, to);
}

}  // namespace stoker
#endif
