// Dequantising and inverse DCT, on two blocks at once. Highway compiles this once per target.
//
// libjpeg's accurate integer IDCT and its reduced forms round only at the end of each pass, so each
// pass is exactly a product with an integer matrix. These are those matrices, applied to pairs of
// coefficients. The input is laid out by coefficient_slot().

#if defined(STOKER_CODEC_JPEG_IDCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CODEC_JPEG_IDCT_INL_H
#undef STOKER_CODEC_JPEG_IDCT_INL_H
#else
#define STOKER_CODEC_JPEG_IDCT_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

/// One pass over four lines per block. `in` holds their frequencies (0, 4), (2, 6), (1, 3), (5, 7).
template <int Size, int Shift, int Offset>
HWY_INLINE void idct_pass(const VI16 (&in)[4], VI32 (&out)[Size]) {
  constexpr int kShift = Shift + (Size == 8 ? 0 : Size == 4 ? 1 : 2);
  const VI32 rounding = hn::Set(DI32(), (1 << (kShift - 1)) + (Offset << kShift));
  VI32 even[Size / 2];
  VI32 odd[Size / 2];
  if constexpr (Size == 8) {
    const VI32 sum = hn::Add(dot(in[0], 8192, 8192), rounding);
    const VI32 difference = hn::Add(dot(in[0], 8192, -8192), rounding);
    const VI32 outer = dot(in[1], 10703, 4433);
    const VI32 inner = dot(in[1], 4433, -10704);
    even[0] = hn::Add(sum, outer);
    even[1] = hn::Add(difference, inner);
    even[2] = hn::Sub(difference, inner);
    even[3] = hn::Sub(sum, outer);
    odd[0] = hn::Add(dot(in[2], 11363, 9633), dot(in[3], 6437, 2260));
    odd[1] = hn::Add(dot(in[2], 9633, -2259), dot(in[3], -11362, -6436));
    odd[2] = hn::Add(dot(in[2], 6437, -11362), dot(in[3], 2261, 9633));
    odd[3] = hn::Add(dot(in[2], 2260, -6436), dot(in[3], 9633, -11363));
  } else if constexpr (Size == 4) {
    const VI32 mean = hn::Add(dot(in[0], 16384, 0), rounding);
    const VI32 outer = dot(in[1], 15137, -6270);
    even[0] = hn::Add(mean, outer);
    even[1] = hn::Sub(mean, outer);
    odd[0] = hn::Add(dot(in[2], 20995, 7373), dot(in[3], -4926, -4176));
    odd[1] = hn::Add(dot(in[2], 8697, -17799), dot(in[3], 11893, -1730));
  } else {
    even[0] = hn::Sub(rounding, dot(in[0], -32768, 0));
    odd[0] = hn::Add(dot(in[2], 29692, -10426), dot(in[3], 6967, -5906));
  }
  for (int i = 0; i < Size / 2; ++i) {
    out[i] = hn::ShiftRight<kShift>(hn::Add(even[i], odd[i]));
    out[Size - 1 - i] = hn::ShiftRight<kShift>(hn::Sub(even[i], odd[i]));
  }
}

#if HWY_ARCH_X86 && HWY_MAX_BYTES >= 64

/// Picks four rows of both blocks from the packed columns, where `half` 1 has the rows from 4 on.
constexpr std::array<std::uint8_t, 64> row_picks(int half) {
  std::array<std::uint8_t, 64> picks{};
  for (int at = 0; at < 64; ++at) {
    const int row = at / 16;
    const int block = at / 8 % 2;
    const int column = at % 8;
    picks[at] = column / 4 * 64 + half * 32 + block * 16 + column % 4 * 4 + row;
  }
  return picks;
}

/// Transforms both blocks, and zeroes their coefficients. Each pass has its two halves side by side
/// in one vector.
template <int Size>
HWY_INLINE void idct_blocks(std::int16_t* coefficients, const std::int16_t* quantizer,
                            std::uint8_t* const* to, std::ptrdiff_t stride) {
  VI16 pairs[4];
  for (int i = 0; i < 4; ++i) {
    pairs[i] =
        hn::Mul(hn::Load(DI16(), coefficients + 32 * i), hn::Load(DI16(), quantizer + 32 * i));
    hn::Store(hn::Zero(DI16()), DI16(), coefficients + 32 * i);
  }
  VI32 rows[Size];
  idct_pass<Size, 11, 0>(pairs, rows);
  for (int i = 0; i < 4; ++i) {
    const VI32 upper = rows[i % Size];
    const VI32 lower = rows[(4 + i) % Size];
    pairs[i] = narrow(hn::ConcatLowerLower(DI32(), lower, upper),
                      hn::ConcatUpperUpper(DI32(), lower, upper));
  }
  transpose4(pairs[0], pairs[1], pairs[2], pairs[3]);
  VI32 c[Size];
  idct_pass<Size, 18, 128>(pairs, c);

  const auto packed = [&](int first) HWY_ATTR {
    return _mm512_packus_epi16(narrow(c[first % Size], c[(first + 1) % Size]).raw,
                               narrow(c[(first + 2) % Size], c[(first + 3) % Size]).raw);
  };
  const __m512i left = packed(0);
  const __m512i right = packed(4);
  static constexpr std::array kPicks{row_picks(0), row_picks(1)};
  for (int top = 0; top < Size; top += 4) {
    const VU8 pixels{
        _mm512_permutex2var_epi8(left, hn::LoadU(DU8(), kPicks[top / 4].data()).raw, right)};
    if (Size == 8 && to[1] == to[0] + 8) {
      store_blocks(pixels, to[0] + top * stride, stride);
      continue;
    }
    HWY_ALIGN std::uint8_t bytes[64];
    hn::Store(pixels, DU8(), bytes);
    for (int block = 0; block < 2; ++block) {
      for (int row = 0; row < std::min(Size, 4); ++row)
        std::memcpy(to[block] + (top + row) * stride, bytes + 16 * row + 8 * block, Size);
    }
  }
}

#else

/// Two columns' bytes side by side in each 16-bit lane: four rows of a and b, then of c and d.
HWY_INLINE VI16 byte_pairs(VI32 a, VI32 b, VI32 c, VI32 d) {
  return hn::Or(clamp_to_byte(narrow(a, c)), hn::ShiftLeft<8>(clamp_to_byte(narrow(b, d))));
}

/// Transforms the blocks that one vector spans, and zeroes their coefficients.
template <int Size>
HWY_INLINE void idct_vector(std::int16_t* coefficients, const std::int16_t* quantizer,
                            std::uint8_t* const* to, std::ptrdiff_t stride) {
  VI32 halves[2][Size];
  for (int half = 0; half < 2; ++half) {
    VI16 pairs[4];
    for (int i = 0; i < 4; ++i) {
      const int at = (i * 2 + half) * 16;
      pairs[i] = hn::Mul(hn::Load(DI16(), coefficients + at), hn::Load(DI16(), quantizer + at));
      hn::Store(hn::Zero(DI16()), DI16(), coefficients + at);
    }
    idct_pass<Size, 11, 0>(pairs, halves[half]);
  }

  for (int top = 0; top < Size; top += 4) {
    VI16 pairs[4];
    for (int i = 0; i < 4; ++i) {
      pairs[i] = narrow(halves[0][(top + i) % Size], halves[1][(top + i) % Size]);
    }
    transpose4(pairs[0], pairs[1], pairs[2], pairs[3]);
    VI32 c[Size];
    idct_pass<Size, 18, 128>(pairs, c);

    // A row takes 8 bytes of a block here, or 4 in the reduced sizes.
    HWY_ALIGN std::uint8_t rows[2][kVectorBytes];
    const auto put = [&](VI16 v, int i)
                         HWY_ATTR { hn::Store(hn::BitCast(DU8(), v), DU8(), rows[i]); };
    const VI16 first = byte_pairs(c[0], c[1], c[4 % Size], c[5 % Size]);
    const VI16 second = byte_pairs(c[2 % Size], c[3 % Size], c[6 % Size], c[7 % Size]);
    const VI16 left = zip_lower<DU16>(first, second);
    if constexpr (Size == 8) {
      const VI16 right = zip_upper<DU16>(first, second);
      put(zip_lower<DU32>(left, right), 0);
      put(zip_upper<DU32>(left, right), 1);
    } else {
      put(left, 0);
    }
    for (int block = 0; block < kVectorBlocks; ++block) {
      for (int row = 0; row < std::min(Size, 4); ++row) {
        const std::uint8_t* from = Size == 8 ? rows[row / 2] + row % 2 * 8 : rows[0] + row * 4;
        std::memcpy(to[block] + (top + row) * stride, from + block * 16, Size);
      }
    }
  }
}

template <int Size>
HWY_INLINE void idct_blocks(std::int16_t* coefficients, const std::int16_t* quantizer,
                            std::uint8_t* const* to, std::ptrdiff_t stride) {
  for (int block = 0; block < 2; block += kVectorBlocks)
    idct_vector<Size>(coefficients + 8 * block, quantizer, to + block, stride);
}

#endif

/// Writes Size x Size pixels for each block of a pair, and zeroes the coefficients. Where both
/// destinations are the same, the second block's pixels stay.
template <int Size>
HWY_NOINLINE void idct_pair(std::int16_t* coefficients, const std::int16_t* quantizer,
                            std::uint8_t* first, std::uint8_t* second, std::ptrdiff_t stride) {
  std::uint8_t* const to[2] = {first, second};
  if constexpr (Size == 1) {
    for (int block = 0; block < 2; ++block) {
      const int level = ((coefficients[8 * block] * quantizer[0] + 4) >> 3) + 128;
      *to[block] = static_cast<std::uint8_t>(std::clamp(level, 0, 255));
    }
    for (int at = 0; at < 128; at += kVectorBytes / 2) {
      hn::Store(hn::Zero(DI16()), DI16(), coefficients + at);
    }
  } else {
    idct_blocks<Size>(coefficients, quantizer, to, stride);
  }
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
