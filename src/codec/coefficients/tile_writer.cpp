#include "codec/coefficients/tile_writer.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/coefficients/tile_writer.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// Without AVX-512, only 128 bits are packed by one instruction.
using DPack = hn::CappedTag<std::int16_t, kVectorBytes == 64 ? 32 : 8>;
using VPack = hn::Vec<DPack>;
constexpr std::size_t kLanes = hn::MaxLanes(DPack());
constexpr std::size_t kTileBlocks = std::size_t{kTileColumns} * kTileRows;

/// Stores the lanes that are kept, and a bit for each lane. It may write a vector, and 8 bytes.
HWY_INLINE void pack(VPack values, hn::Mask<DPack> kept, std::int16_t*& to, std::uint8_t* bits) {
  hn::StoreU(hn::Compress(values, kept), DPack(), to);
  to += hn::CountTrue(DPack(), kept);
  hn::StoreMaskBits(DPack(), kept, bits);
}

HWY_INLINE hn::Mask<DPack> has_bit(VPack values, int bit) {
  return hn::TestBit(values, hn::Set(DPack(), static_cast<std::int16_t>(1 << bit)));
}

/// Appends a list of numbers, none of which is zero, and overwrites them and a vector after them.
void append_numbers(std::int16_t* numbers, std::size_t count, Bytes& out) {
  std::uint8_t bits[2][kTileBlocks * 8 + 8];
  for (bool is_first = true; count > 0; is_first = false) {
    hn::StoreU(hn::Zero(DPack()), DPack(), numbers + count);
    std::int16_t* next_level = numbers;
    for (std::size_t i = 0; i < count; i += kLanes) {
      const VPack values = hn::LoadU(DPack(), numbers + i);
      hn::StoreMaskBits(DPack(), has_bit(values, is_first ? 15 : 0), bits[0] + i / 8);
      const VPack rest = is_first ? hn::Abs(values) : hn::ShiftRight<1>(values);
      pack(rest, hn::Gt(rest, hn::Set(DPack(), 1)), next_level, bits[1] + i / 8);
    }
    for (const auto& bitmap : bits) append_bytes(out, {bitmap, divide_up<std::size_t>(count, 8)});
    count = next_level - numbers;
  }
}

/// Moves the bytes that are not zero to the front, and returns their number. `bits` gets a bit for
/// each byte. Their number is a multiple of 32.
std::size_t pack_bytes(std::uint8_t* bytes, std::size_t count, std::uint8_t* bits) {
  const hn::Rebind<std::uint8_t, DPack> narrow_lanes;
  std::uint8_t* to = bytes;
  for (std::size_t i = 0; i < count; i += kLanes) {
    const VPack values = hn::PromoteTo(DPack(), hn::LoadU(narrow_lanes, bytes + i));
    const auto kept = hn::Ne(values, hn::Zero(DPack()));
    hn::StoreU(hn::DemoteTo(narrow_lanes, hn::Compress(values, kept)), narrow_lanes, to);
    to += hn::CountTrue(DPack(), kept);
    hn::StoreMaskBits(DPack(), kept, bits + i / 8);
  }
  return to - bytes;
}

}  // namespace

void append_dc_part(const TileBlocks& tile, Bytes& out) {
  const std::size_t width = tile.size.width;
  const std::size_t count = width * tile.size.height;
  std::int16_t dc[kTileBlocks + kGroupBlocks] = {};
  for (int y = 0; y < tile.size.height; ++y) {
    for (std::size_t x = 0; x < width; x += kGroupBlocks) {
      const std::int16_t* first = block_in_row(tile.groups + y * tile.stride, x);
      for (std::size_t i = 0; i < kGroupBlocks; ++i)
        dc[y * width + x + i] = first[i * kPatchCoefficients];
    }
  }
  std::int16_t differences[kTileBlocks + kLanes] = {dc[0]};
  for (std::size_t i = 1; i < width; ++i)
    differences[i] = static_cast<std::int16_t>(dc[i] - dc[i - 1]);
  for (std::size_t i = width; i < count; ++i)
    differences[i] = static_cast<std::int16_t>(dc[i] - dc[i - width]);

  // A low bit that most differences reach costs less as it is than in a level.
  int planes = 0;
  const auto reaching = [&](int bit) HWY_ATTR {
    std::uint16_t sum = 0;
    for (const std::int16_t value : std::span(differences, count))
      sum += static_cast<std::int16_t>(value ^ value >> 15) >> bit != 0 ? 1 : 0;
    return std::size_t{sum};
  };
  while (5 * reaching(planes) > 3 * count) ++planes;
  out.push_back(planes);
  std::uint8_t bits[kTileBlocks / 8 + 8];
  for (int plane = planes - 1; plane >= 0; --plane) {
    for (std::size_t i = 0; i < count; i += kLanes)
      hn::StoreMaskBits(DPack(), has_bit(hn::LoadU(DPack(), differences + i), plane), bits + i / 8);
    append_bytes(out, {bits, divide_up<std::size_t>(count, 8)});
  }
  for (std::int16_t& value : std::span(differences, count))
    value = static_cast<std::int16_t>((value >> planes) + (value >= 0 ? 1 : 0));
  append_numbers(differences, count, out);
}

void append_ac_part(const TileBlocks& tile, Scratch<std::int16_t>& memory, Bytes& out) {
  const std::size_t columns = divide_up(tile.size.width, kGroupBlocks);
  std::int16_t* const numbers = memory.get(kTileBlocks * 64 + kLanes);
  std::int16_t* end = numbers;
  const VPack not_dc = hn::VecFromMask(
      DPack(), hn::Ne(hn::And(hn::Iota(DPack(), 0), hn::Set(DPack(), 7)), hn::Zero(DPack())));
  std::uint8_t masks[kTileBlocks * 8 + 8] = {};
  for (std::size_t column = 0; column < columns; ++column) {
    for (int y = 0; y < tile.size.height; ++y) {
      const std::int16_t* group = tile.groups[y * tile.stride + column].coefficients.data();
      std::uint8_t* bits = masks + (column * kTileRows + y) * kGroupCoefficients / 8;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kGroupCoefficients; i += kLanes) {
        VPack values = hn::Load(DPack(), group + i);
        if (i < std::size_t{kGroupBlocks} * kPatchCoefficients) values = hn::And(values, not_dc);
        pack(values, hn::Ne(values, hn::Zero(DPack())), end, bits + i / 8);
      }
    }
  }
  const std::size_t quadrant_count = columns * kTileRows * 4;
  std::uint8_t patches[kTileBlocks + 8];
  std::uint8_t quadrants[kTileBlocks / 8 + 8];
  const std::size_t mask_bytes = pack_bytes(masks, 8 * quadrant_count, patches);
  const std::size_t patch_bytes = pack_bytes(patches, quadrant_count, quadrants);
  append_bytes(out, {quadrants, quadrant_count / 8});
  append_bytes(out, {patches, patch_bytes});
  append_bytes(out, {masks, mask_bytes});
  append_numbers(numbers, end - numbers, out);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(append_dc_part);
HWY_EXPORT(append_ac_part);

void append_dc_tile(const TileBlocks& tile, Bytes& out) {
  HWY_DYNAMIC_DISPATCH(append_dc_part)(tile, out);
}

void append_ac_tile(const TileBlocks& tile, Scratch<std::int16_t>& memory, Bytes& out) {
  HWY_DYNAMIC_DISPATCH(append_ac_part)(tile, memory, out);
}

}  // namespace stoker
#endif
