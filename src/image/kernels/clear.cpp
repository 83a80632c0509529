#include "image/kernels/clear.h"

#include <hwy/cache_control.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernels/clear.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

void stream_zeros(std::uint8_t* begin, std::uint8_t* end) {
  const auto unaligned = static_cast<std::ptrdiff_t>(-reinterpret_cast<std::uintptr_t>(begin) % 64);
  std::uint8_t* at = std::fill_n(begin, std::min(unaligned, end - begin), 0);
  for (; end - at >= kVectorBytes; at += kVectorBytes) hn::Stream(hn::Zero(DU8()), DU8(), at);
  hwy::FlushStream();
  std::fill(at, end, 0);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(stream_zeros);

void clear_past_caches(std::uint8_t* begin, std::uint8_t* end) {
  HWY_DYNAMIC_DISPATCH(stream_zeros)(begin, end);
}

}  // namespace stoker
#endif
