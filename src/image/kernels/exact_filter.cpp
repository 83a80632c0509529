#include "image/kernels/exact_filter.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/exact_filter.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

using DExactBytes = hn::Rebind<std::uint8_t, DI32>;

HWY_INLINE VI32 half_a_level() { return hn::Set(DI32(), 1 << (kExactFractionBits - 1)); }

HWY_INLINE void store_levels(VI32 sum, std::uint8_t* out) {
  hn::StoreU(hn::DemoteTo(DExactBytes(), hn::ShiftRight<kExactFractionBits>(sum)), DExactBytes(),
             out);
}

}  // namespace

void exact_across(const std::uint8_t* row, const std::int32_t* first, const std::int32_t* weights,
                  int taps, int outputs, std::uint8_t* out) {
  for (int x = 0; x < outputs; x += kFloatLanes) {
    const VI32 starts = hn::LoadU(DI32(), first + x);
    const std::int32_t* weight = weights + x;
    VI32 sum = half_a_level();
    VI32 four = hn::Zero(DI32());
    for (int t = 0; t < taps; ++t, weight += outputs) {
      four = t % 4 != 0
                 ? hn::ShiftRight<8>(four)
                 : hn::GatherOffset(DI32(), reinterpret_cast<const std::int32_t*>(row + t), starts);
      const VI32 pixels = hn::And(four, hn::Set(DI32(), 255));
      sum = hn::Add(sum, hn::Mul(pixels, hn::LoadU(DI32(), weight)));
    }
    store_levels(sum, out + x);
  }
}

void exact_down(const std::uint8_t* row, std::ptrdiff_t stride, const std::int32_t* weights,
                std::ptrdiff_t weight_stride, int taps, int outputs, std::uint8_t* out) {
  for (int x = 0; x < outputs; x += kFloatLanes) {
    VI32 sum = half_a_level();
    for (int t = 0; t < taps; ++t) {
      const VI32 pixels = hn::PromoteTo(DI32(), hn::LoadU(DExactBytes(), row + t * stride + x));
      sum = hn::Add(sum, hn::Mul(pixels, hn::Set(DI32(), weights[t * weight_stride])));
    }
    store_levels(sum, out + x);
  }
}

void exact_interleave(const std::uint8_t* rows, std::size_t stride, std::size_t width,
                      std::uint8_t* out) {
  const hn::CappedTag<std::uint8_t, 16> block;
  std::size_t x = 0;
  for (; x + 16 <= width; x += 16) {
    hn::StoreInterleaved3(hn::LoadU(block, rows + x), hn::LoadU(block, rows + stride + x),
                          hn::LoadU(block, rows + 2 * stride + x), block, out + 3 * x);
  }
  for (std::size_t i = 3 * x; i < 3 * width; ++i) out[i] = rows[i % 3 * stride + i / 3];
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(exact_across);
HWY_EXPORT(exact_down);
HWY_EXPORT(exact_interleave);

void interleave_rows(const std::uint8_t* rows, std::size_t stride, std::size_t width,
                     std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(exact_interleave)(rows, stride, width, out);
}

void filter_row_across(const std::uint8_t* row, const std::int32_t* first,
                       const std::int32_t* weights, int taps, int outputs, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(exact_across)(row, first, weights, taps, outputs, out);
}

void filter_row_down(const std::uint8_t* row, std::ptrdiff_t stride, const std::int32_t* weights,
                     std::ptrdiff_t weight_stride, int taps, int outputs, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(exact_down)(row, stride, weights, weight_stride, taps, outputs, out);
}

}  // namespace stoker
#endif
