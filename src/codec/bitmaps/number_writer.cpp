#include "base/bytes.h"
#include "codec/bitmaps/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/bitmaps/number_writer.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "codec/bitmaps/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

HWY_INLINE hn::Mask<DPack> has_bit(VPack values, int bit) {
  return hn::TestBit(values, hn::Set(DPack(), static_cast<std::int16_t>(1 << bit)));
}

template <class Test>
HWY_INLINE std::size_t count_where(std::span<const std::int16_t> values, const Test& test) {
  std::uint16_t sum = 0;  // as wide as the values, for the compiler's vectors
  for (const std::int16_t value : values) sum += test(value) ? 1 : 0;
  return sum;
}

/// A low bit that most values reach costs less as it is than in a level.
int count_planes(std::span<const std::int16_t> values) {
  int planes = 0;
  const auto reaches_it = [&](std::int16_t value) HWY_ATTR {
    return static_cast<std::int16_t>(value ^ value >> 15) >= static_cast<std::int16_t>(1 << planes);
  };
  while (planes < 14 && 5 * count_where(values, reaches_it) > 3 * values.size()) ++planes;
  return planes;
}

}  // namespace

void append_levels(std::int16_t* numbers, std::size_t count, Bytes& out) {
  std::uint8_t bits[2][kMostNumbers / 8 + 8];
  for (bool is_first = true; count > 0; is_first = false) {
    hn::StoreU(hn::Zero(DPack()), DPack(), numbers + count);
    std::int16_t* next_level = numbers;
    for (std::size_t i = 0; i < count; i += kPackLanes) {
      const VPack values = hn::LoadU(DPack(), numbers + i);
      hn::StoreMaskBits(DPack(), has_bit(values, is_first ? 15 : 0), bits[0] + i / 8);
      const VPack rest = is_first ? hn::Abs(values) : hn::ShiftRight<1>(values);
      pack(rest, hn::Gt(rest, hn::Set(DPack(), 1)), next_level, bits[1] + i / 8);
    }
    for (const auto& bitmap : bits) append_bytes(out, {bitmap, divide_up<std::size_t>(count, 8)});
    count = next_level - numbers;
  }
}

void append_any_values(std::span<std::int16_t> values, Bytes& out) {
  const std::size_t count = values.size();
  hn::StoreU(hn::Zero(DPack()), DPack(), values.data() + count);
  std::uint8_t bits[kMostNumbers / 8 + 8];
  const ByteSpan bitmap(bits, divide_up<std::size_t>(count, 8));

  // A bitmap of the values that are not zero saves a bit on 0 and on 1, and costs one on most
  // others.
  const auto gains = [](std::int16_t value)
                         HWY_ATTR { return static_cast<std::uint16_t>(value) <= 1; };
  if (2 * count_where(values, gains) > count) {
    std::int16_t* end = values.data();
    for (std::size_t i = 0; i < count; i += kPackLanes) {
      const VPack vector = hn::LoadU(DPack(), values.data() + i);
      pack(vector, hn::Ne(vector, hn::Zero(DPack())), end, bits + i / 8);
    }
    out.push_back(0);
    append_bytes(out, bitmap);
    return append_levels(values.data(), end - values.data(), out);
  }

  const int planes = count_planes(values);
  out.push_back(planes + 1);
  for (int plane = planes - 1; plane >= 0; --plane) {
    for (std::size_t i = 0; i < count; i += kPackLanes)
      hn::StoreMaskBits(DPack(), has_bit(hn::LoadU(DPack(), values.data() + i), plane),
                        bits + i / 8);
    append_bytes(out, bitmap);
  }
  for (std::int16_t& value : values)
    value = static_cast<std::int16_t>((value >> planes) + (value >= 0 ? 1 : 0));
  append_levels(values.data(), count, out);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(append_levels);
HWY_EXPORT(append_any_values);

void append_numbers(std::span<std::int16_t> numbers, Bytes& out) {
  HWY_DYNAMIC_DISPATCH(append_levels)(numbers.data(), numbers.size(), out);
}

void append_values(std::span<std::int16_t> values, Bytes& out) {
  HWY_DYNAMIC_DISPATCH(append_any_values)(values, out);
}

}  // namespace stoker
#endif
