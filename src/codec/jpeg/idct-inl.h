// Dequantising and inverse DCT, on a group of blocks. Highway compiles this once per target.
//
// libjpeg's accurate integer IDCT and its reduced forms round only at the end of each pass, so each
// pass is exactly a product with an integer matrix. These are those matrices, applied to pairs of
// coefficients. Each block of 128 bits of a vector works on one block of the image.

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
#include "codec/jpeg/block_group.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

/// One patch of all blocks of a group takes this many vectors.
constexpr int kVectorsOfAPatch = kGroupBlocks / kVectorBlocks;
/// A BlockGroup in registers.
using GroupVectors = VI16[8][kVectorsOfAPatch];

/// The weight of each frequency in an output of the first half. The second half is its mirror
/// image, with the odd frequencies negated.
template <int Size>
constexpr std::array<int, 8> idct_weights(int output) {
  constexpr std::array<int, 8> kOfEight[] = {
      {8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
      {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
      {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
      {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363}};
  constexpr std::array<int, 8> kOfFour[] = {{16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
                                            {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730}};
  constexpr std::array<int, 8> kOfTwo{32768, 29692, 0, -10426, 0, 6967, 0, -5906};
  return Size == 8 ? kOfEight[output] : Size == 4 ? kOfFour[output % 2] : kOfTwo;
}

/// One pass over four lines per block. `in` holds their frequencies (0, 2) and (1, 3), and if
/// `High` also (6, 4) and (7, 5).
template <int Size, int Shift, int Offset, bool High>
HWY_INLINE void idct_pass(const VI16 (&in)[4], VI32 (&out)[Size]) {
  constexpr int kShift = Shift + (Size == 8 ? 0 : Size == 4 ? 1 : 2);
  const VI32 rounding = hn::Set(DI32(), (1 << (kShift - 1)) + (Offset << kShift));
  VI32 evens[Size / 2];
  if constexpr (Size == 2) {  // 32768 fits in 16 bits only with its sign turned
    evens[0] = hn::Sub(rounding, dot(in[0], -idct_weights<Size>(0)[0], 0));
  } else if constexpr (High && !kAddDotIsOneStep) {
    // These outputs are mirror images too, once 0 is paired with 4, and 6 with 2.
#pragma GCC unroll 2
    for (int i = 0; i < Size / 4; ++i) {
      const std::array<int, 8> weights = idct_weights<Size>(i);
      const VI32 mean = add_dot(rounding, hn::OddEven(in[2], in[0]), weights[0], weights[4]);
      const VI32 swing = dot(hn::OddEven(in[0], in[2]), weights[6], weights[2]);
      evens[i] = hn::Add(mean, swing);
      evens[Size / 2 - 1 - i] = hn::Sub(mean, swing);
    }
  } else {
#pragma GCC unroll 4
    for (int i = 0; i < Size / 2; ++i) {
      const std::array<int, 8> weights = idct_weights<Size>(i);
      evens[i] = add_dot(rounding, in[0], weights[0], weights[2]);
      if (High) evens[i] = add_dot(evens[i], in[2], weights[6], weights[4]);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Size / 2; ++i) {
    const std::array<int, 8> weights = idct_weights<Size>(i);
    const VI32 even = evens[i];
    VI32 odd = dot(in[1], weights[1], weights[3]);
    if (High) odd = add_dot(odd, in[3], weights[7], weights[5]);
    out[i] = hn::ShiftRight<kShift>(hn::Add(even, odd));
    out[Size - 1 - i] = hn::ShiftRight<kShift>(hn::Sub(even, odd));
  }
}

/// Turns four columns of four rows into bytes, row by row.
HWY_INLINE VU8 rows_of_bytes(VI32 a, VI32 b, VI32 c, VI32 d) {
  alignas(16) static constexpr std::uint8_t kTransposed[16] = {0, 4, 8,  12, 1, 5, 9,  13,
                                                               2, 6, 10, 14, 3, 7, 11, 15};
  return hn::TableLookupBytes(narrow_to_bytes(narrow(a, b), narrow(c, d)),
                              hn::LoadDup128(DU8(), kTransposed));
}

/// Stores rows, of which each block of `pixels` has one lane of D.
template <class D>
HWY_INLINE void store_rows(VU8 pixels, std::uint8_t* to, std::ptrdiff_t stride) {
  constexpr int kRows = 16 / sizeof(hn::TFromD<D>);
  static constexpr auto kByRow = [] {
    std::array<hn::TFromD<D>, kRows * kVectorBlocks> lanes{};
    for (std::size_t i = 0; i < lanes.size(); ++i)
      lanes[i] = i % kVectorBlocks * kRows + i / kVectorBlocks;
    return lanes;
  }();
  auto lanes = hn::BitCast(D(), pixels);
  if constexpr (kVectorBlocks > 1)
    lanes = hn::TableLookupLanes(lanes, hn::SetTableIndices(D(), kByRow.data()));
  store_parts<kRows>(lanes, to, stride);
}

/// Writes Size x Size pixels for each block that one vector of the group spans.
template <int Size, bool High>
HWY_INLINE void idct_vector(const GroupVectors& group, int vector, const Quantizer& quantizer,
                            std::uint8_t* to, std::ptrdiff_t stride) {
  const auto patch = [&](int number) HWY_ATTR {
    return hn::Mul(group[number][vector],
                   hn::LoadDup128(DI16(), &quantizer.steps[number * kPatchCoefficients]));
  };
  VI32 halves[2][Size];
  VI16 pairs[4] = {};
#pragma GCC unroll 2
  for (int half = 0; half < (High ? 2 : 1); ++half) {
    pairs[0] = zip_lower<DU16>(patch(2 * half), patch(2 * half + 1));
    pairs[1] = zip_upper<DU16>(patch(2 * half), patch(2 * half + 1));
    if (High) pairs[2] = zip_lower<DU16>(patch(2 * half + 5), patch(2 * half + 4));
    if (High) pairs[3] = zip_upper<DU16>(patch(2 * half + 5), patch(2 * half + 4));
    idct_pass<Size, 11, 0, High>(pairs, halves[half]);
  }

#pragma GCC unroll 2
  for (int top = 0; top < Size; top += 4, to += 4 * stride) {
#pragma GCC unroll 2
    for (int half = 0; half < (High ? 2 : 1); ++half) {
      const VI32* rows = halves[half] + top;
      const VI16 upper = narrow(rows[0], rows[1]);
      const VI16 lower = narrow(rows[2 % Size], rows[3 % Size]);
      pairs[2 * half] = every_other_pair<0>(upper, lower);
      pairs[2 * half + 1] = every_other_pair<1>(upper, lower);
    }
    VI32 columns[Size];
    idct_pass<Size, 18, 128, High>(pairs, columns);
    const VU8 left = rows_of_bytes(columns[0], columns[1], columns[2 % Size], columns[3 % Size]);
    if constexpr (Size == 8) {
      const VU8 right = rows_of_bytes(columns[4], columns[5], columns[6], columns[7]);
      store_rows<DU64>(zip_lower<DU32>(left, right), to, stride);
      store_rows<DU64>(zip_upper<DU32>(left, right), to + 2 * stride, stride);
    } else if constexpr (Size == 4) {
      store_rows<DU32>(left, to, stride);
    } else {
      HWY_ALIGN std::uint8_t bytes[kVectorBytes];
      hn::Store(left, DU8(), bytes);
      for (int block = 0; block < kVectorBlocks; ++block) {
        for (int row = 0; row < 2; ++row)
          std::memcpy(to + row * stride + 2 * block, bytes + 16 * block + 4 * row, 2);
      }
    }
  }
}

/// Writes Size x Size pixels for each block of a group, side by side. Unless `High`, only the first
/// quadrant is read, and the others count as zero.
template <int Size, bool High>
HWY_INLINE void idct_group(const GroupVectors& group, const Quantizer& quantizer, std::uint8_t* to,
                           std::ptrdiff_t stride) {
#pragma GCC unroll 2
  for (int vector = 0; vector < kVectorsOfAPatch; ++vector)
    idct_vector<Size, High>(group, vector, quantizer, to + vector * kVectorBlocks * Size, stride);
}

/// The one pixel of a block at an eighth of its size.
HWY_INLINE std::uint8_t mean_of_block(std::int16_t dc, const Quantizer& quantizer) {
  return static_cast<std::uint8_t>(std::clamp(((dc * quantizer.steps[0] + 4) >> 3) + 128, 0, 255));
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
