#include "base/bytes.h"
#include "codec/bitmaps/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/bitmaps/number_reader.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "codec/bitmaps/spread-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr int kLanes = kVectorBytes / 2;
/// A number's magnitude has at most this many bits.
constexpr int kMostLevels = 15;

HWY_INLINE VI16 append_bit(VI16 values, const std::uint8_t* bits) {
  return hn::Sub(hn::Add(values, values), hn::VecFromMask(DI16(), hn::LoadMaskBits(DI16(), bits)));
}

HWY_INLINE VI16 apply_sign(VI16 values, const std::uint8_t* bits) {
  return hn::IfThenElse(hn::LoadMaskBits(DI16(), bits), hn::Neg(values), values);
}

/// One level of a list of numbers. Its items are 1 unless the next level has them.
struct Level {
  /// A bit for each item: its sign in the first level, and else the next bit of its magnitude.
  const std::uint8_t* bits;
  const std::uint8_t* goes_on;
  unsigned count;
  /// A level starts at a whole byte, so this many items come before those that are wanted.
  unsigned skipped;

  template <bool IsFirst>
  HWY_INLINE const std::int16_t* read(const std::int16_t* next_level, std::int16_t* to) const {
    for (std::size_t i = 0; i < count; i += kLanes) {
      const VI16 values = hn::Max(spread(DI16(), goes_on + i / 8, next_level), hn::Set(DI16(), 1));
      hn::Store(IsFirst ? apply_sign(values, bits + i / 8) : append_bit(values, bits + i / 8),
                DI16(), to + i);
    }
    return to + skipped;
  }
};

}  // namespace

const std::int16_t* read_levels(ByteSpan& rest, Slice slice, Scratch<std::int16_t>& memory) {
  const std::size_t room = round_up<std::size_t>(slice.size() + 8 * kMostLevels + 64, 32);
  Level levels[kMostLevels];
  int depth = 0;
  for (; slice.size() > 0; ++depth) {
    if (depth == kMostLevels) fail_tiles("a number is too large");
    const std::size_t bytes = divide_up(slice.count, 8U);
    const std::uint8_t* bits = take(rest, 2 * bytes);
    const unsigned skipped = slice.begin % 8;
    slice.begin -= skipped;
    levels[depth] = {bits + slice.begin / 8, bits + bytes + slice.begin / 8, slice.size(), skipped};
    slice = under_set_bits(bits + bytes, slice);
  }
  std::int16_t* const buffers = memory.get(2 * room);
  const std::int16_t* numbers = buffers;
  if (depth == 0) return numbers;
  while (--depth > 0)
    numbers = Level(levels[depth]).read<false>(numbers, buffers + depth % 2 * room);
  return Level(levels[0]).read<true>(numbers, buffers);
}

template <class T>
HWY_INLINE void read_any_values(ByteSpan& rest, std::span<T> values,
                                Scratch<std::int16_t>& memory) {
  const auto put = [to = values.data()](VI16 vector, std::size_t at) HWY_ATTR {
    if constexpr (sizeof(T) == 2) {
      hn::StoreU(vector, DI16(), to + at);
    } else {
      const hn::Rebind<T, DI16> bytes;
      hn::StoreU(hn::DemoteTo(bytes, vector), bytes, to + at);
    }
  };
  const auto count = static_cast<unsigned>(values.size());
  const std::size_t bitmap_bytes = divide_up(count, 8U);
  const std::size_t form = *take(rest, 1);
  if (form == 0) {
    const std::uint8_t* nonzero = take(rest, bitmap_bytes);
    const std::int16_t* numbers =
        read_levels(rest, under_set_bits(nonzero, {0, count, count}), memory);
    for (std::size_t i = 0; i < count; i += kLanes)
      put(spread(DI16(), nonzero + i / 8, numbers), i);
    return;
  }
  if (form > kMostLevels + 1) fail_tiles("a number is too large");
  const std::uint8_t* planes = take(rest, (form - 1) * bitmap_bytes);
  const std::int16_t* numbers = read_levels(rest, {0, count, count}, memory);
  for (std::size_t i = 0; i < count; i += kLanes) {
    VI16 vector = hn::LoadU(DI16(), numbers + i);
    vector = hn::Add(vector, hn::VecFromMask(DI16(), hn::Gt(vector, hn::Zero(DI16()))));
#pragma GCC unroll 1
    for (std::size_t plane = 0; plane + 1 < form; ++plane)
      vector = append_bit(vector, planes + plane * bitmap_bytes + i / 8);
    put(vector, i);
  }
}

void read_words(ByteSpan& rest, std::span<std::int16_t> values, Scratch<std::int16_t>& memory) {
  read_any_values(rest, values, memory);
}

void read_bytes(ByteSpan& rest, std::span<std::int8_t> values, Scratch<std::int16_t>& memory) {
  read_any_values(rest, values, memory);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(read_levels);
HWY_EXPORT(read_words);
HWY_EXPORT(read_bytes);

const std::int16_t* read_numbers(ByteSpan& rest, Slice slice, Scratch<std::int16_t>& memory) {
  return HWY_DYNAMIC_DISPATCH(read_levels)(rest, slice, memory);
}

void read_values(ByteSpan& rest, std::span<std::int16_t> values, Scratch<std::int16_t>& memory) {
  HWY_DYNAMIC_DISPATCH(read_words)(rest, values, memory);
}

void read_values(ByteSpan& rest, std::span<std::int8_t> values, Scratch<std::int16_t>& memory) {
  HWY_DYNAMIC_DISPATCH(read_bytes)(rest, values, memory);
}

void fail_tiles(std::string_view cause) {
  throw BadData(cat("its tiles are damaged (", cause, "); pack the dataset again"));
}

}  // namespace stoker
#endif
