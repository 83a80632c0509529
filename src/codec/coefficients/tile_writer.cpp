#include "codec/coefficients/tile_writer.h"

#include "codec/bitmaps/numbers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/coefficients/tile_writer.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "codec/bitmaps/pack-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr std::size_t kTileBlocks = std::size_t{kTileColumns} * kTileRows;

/// Moves the bytes that are not zero to the front, and returns their number. `bits` gets a bit for
/// each byte. Their number is a multiple of 32.
std::size_t pack_bytes(std::uint8_t* bytes, std::size_t count, std::uint8_t* bits) {
  const hn::Rebind<std::uint8_t, DPack> narrow_lanes;
  std::uint8_t* to = bytes;
  for (std::size_t i = 0; i < count; i += kPackLanes) {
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
  std::int16_t differences[kTileBlocks + kBitmapOverread] = {dc[0]};
  for (std::size_t i = 1; i < width; ++i)
    differences[i] = static_cast<std::int16_t>(dc[i] - dc[i - 1]);
  for (std::size_t i = width; i < count; ++i)
    differences[i] = static_cast<std::int16_t>(dc[i] - dc[i - width]);
  append_values({differences, count}, out);
}

void append_ac_part(const TileBlocks& tile, Scratch<std::int16_t>& memory, Bytes& out) {
  const std::size_t columns = divide_up(tile.size.width, kGroupBlocks);
  std::int16_t* const numbers = memory.get(kTileBlocks * 64 + kBitmapOverread);
  std::int16_t* end = numbers;
  const VPack not_dc = hn::VecFromMask(
      DPack(), hn::Ne(hn::And(hn::Iota(DPack(), 0), hn::Set(DPack(), 7)), hn::Zero(DPack())));
  std::uint8_t masks[kTileBlocks * 8 + 8] = {};
  for (std::size_t column = 0; column < columns; ++column) {
    for (int y = 0; y < tile.size.height; ++y) {
      const std::int16_t* group = tile.groups[y * tile.stride + column].coefficients.data();
      std::uint8_t* bits = masks + (column * kTileRows + y) * kGroupCoefficients / 8;
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kGroupCoefficients; i += kPackLanes) {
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
  append_numbers({numbers, end}, out);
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
