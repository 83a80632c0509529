#include "codec/coefficients/tile_reader.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/coefficients/tile_reader.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "codec/bitmaps/spread-inl.h"
#include "codec/jpeg/idct-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

constexpr int kLanes = kVectorBytes / 2;
constexpr int kMaskBytesOfAGroup = kGroupCoefficients / 8;

HWY_INLINE void spread_bytes(const std::uint8_t* bits, std::size_t count, const std::uint8_t* from,
                             std::uint8_t* to) {
  const DSpreadBytes d;
  for (std::size_t i = 0; i < count; i += hn::Lanes(d))
    hn::Store(spread(d, bits + i / 8, from), d, to + i);
}

/// A group of blocks as it is stored.
struct PackedGroup {
  const std::uint8_t* masks;
  /// Reading moves this on.
  const std::int16_t*& numbers;
  const std::int16_t* dc;
  /// Whether there are coefficients outside the first quadrant.
  bool has_high;

  /// Fills in the first quadrant, and if `High` the others.
  template <bool High>
  HWY_INLINE void read(GroupVectors& group) const {
#pragma GCC unroll 32
    for (int i = 0; i < (High ? 8 : 2) * kVectorsOfAPatch; ++i) {
      group[i / kVectorsOfAPatch][i % kVectorsOfAPatch] =
          spread(DI16(), masks + i * kVectorBlocks, numbers);
    }
    static constexpr std::uint8_t kFirstLanes[8] = {1, 1, 1, 1};
    const std::int16_t* next = dc;
    for (VI16& first : group[0]) first = hn::Or(first, spread(DI16(), kFirstLanes, next));
  }
};

/// Walks the groups of a tile's wanted columns, down each column in turn.
class GroupReader {
 public:
  GroupReader(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory) : blocks_(blocks) {
    const auto in_groups = [](int columns) HWY_ATTR {
      return static_cast<unsigned>(divide_up(columns, kGroupBlocks));
    };
    const Slice quadrants = Slice{in_groups(blocks.wanted.left), in_groups(blocks.wanted.right),
                                  in_groups(blocks.all.width)}
                                .times(4 * kTileRows);
    const std::uint8_t* quadrant_bits = take(ac, quadrants.count / 8);
    const Slice patch_bytes = under_set_bits(quadrant_bits, quadrants);
    const std::uint8_t* patch_bits = take(ac, patch_bytes.count);
    const Slice mask_bytes = under_set_bits(patch_bits, patch_bytes.times(8));
    const std::uint8_t* mask_bits = take(ac, mask_bytes.count);

    const std::size_t size = quadrants.size();
    std::uint8_t* masks = memory.masks.get(9 * size + 64);
    std::uint8_t* patches = masks + 8 * size;
    quadrants_ = quadrant_bits + quadrants.begin / 8;
    spread_bytes(quadrants_, size, patch_bits + patch_bytes.begin, patches);
    spread_bytes(patches, 8 * size, mask_bits + mask_bytes.begin, masks);
    masks_ = masks;
    numbers_ = read_numbers(ac, under_set_bits(mask_bits, mask_bytes.times(8)), memory.numbers);
  }

  /// Calls `visit(column, row, group)` for each wanted group, counted from the first. It must read
  /// all that the group has.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    const Rect wanted = blocks_.wanted;
    const std::uint8_t* masks = masks_;
    const std::int16_t* numbers = numbers_;
    const auto skip = [&](int groups) HWY_ATTR {
#pragma GCC unroll 1
      for (; groups > 0; --groups) {
        for (int i = 0; i < 4; ++i, masks += 8)
          numbers += std::popcount(load<std::uint64_t>(masks));
      }
    };
    for (int column = 0; column < wanted.width() / kGroupBlocks; ++column) {
      skip(wanted.top);
      auto quadrants = load<std::uint32_t>(quadrants_ + 4 * column) >> 4 * wanted.top;
      for (int y = wanted.top; y < wanted.bottom; ++y, quadrants >>= 4) {
        const std::int16_t* dc = &blocks_.dc.rows[y][wanted.left + column * kGroupBlocks];
        visit(column, y - wanted.top, PackedGroup{masks, numbers, dc, (quadrants & 14) != 0});
        masks += kMaskBytesOfAGroup;
      }
      skip(kTileRows - wanted.bottom);
    }
  }

 private:
  const WantedBlocks& blocks_;
  const std::uint8_t* quadrants_;
  const std::uint8_t* masks_;
  const std::int16_t* numbers_;
};

template <int Side>
HWY_NOINLINE void draw_groups(const GroupReader& reader, const BlockTarget& target) {
  const Quantizer& quantizer = target.quantizer;
  std::uint8_t* const pixels = target.pixels;
  const std::ptrdiff_t stride = target.stride;
  reader.for_each([&](int column, int row, const PackedGroup& packed) HWY_ATTR
                  __attribute__((always_inline)) {
                    std::uint8_t* to = pixels + (row * stride + column * kGroupBlocks) * Side;
                    GroupVectors group;
                    // Further cases, for the other quadrants, cost as much in wrong guesses as they
                    // save.
                    if (packed.has_high) {
                      packed.read<true>(group);
                      idct_group<Side, true>(group, quantizer, to, stride);
                    } else {
                      packed.read<false>(group);
                      idct_group<Side, false>(group, quantizer, to, stride);
                    }
                  });
}

}  // namespace

void read_dc_values(ByteSpan bytes, Size blocks, TileMemory& memory, DcTile& dc) {
  std::int16_t differences[(kTileRows + 1) * kTileColumns];
  read_values(bytes, {differences, std::size_t{1} * blocks.width * blocks.height}, memory.numbers);
  std::int16_t left = 0;
  for (int x = 0; x < blocks.width; ++x)
    dc.rows[0][x] = left = static_cast<std::int16_t>(left + differences[x]);
  for (int x = 0; x < blocks.width; x += kLanes) {
    VI16 above = hn::LoadU(DI16(), &dc.rows[0][x]);
    for (int y = 1; y < blocks.height; ++y) {
      above = hn::Add(above, hn::LoadU(DI16(), differences + y * blocks.width + x));
      hn::StoreU(above, DI16(), &dc.rows[y][x]);
    }
  }
  for (int x = blocks.width; x % kGroupBlocks != 0; ++x) {
    for (auto& row : dc.rows) row[x] = 0;
  }
}

void draw_blocks(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory,
                 const BlockTarget& target) {
  if (target.side == 1) {
    const Rect wanted = blocks.wanted;
    for (int y = 0; y < wanted.height(); ++y) {
      const std::int16_t* HWY_RESTRICT dc = &blocks.dc.rows[wanted.top + y][wanted.left];
      std::uint8_t* HWY_RESTRICT to = target.pixels + y * target.stride;
      for (int x = 0; x < wanted.width(); ++x) to[x] = mean_of_block(dc[x], target.quantizer);
    }
    return;
  }
  const GroupReader reader(ac, blocks, memory);
  if (target.side == 8) return draw_groups<8>(reader, target);
  if (target.side == 4) return draw_groups<4>(reader, target);
  draw_groups<2>(reader, target);
}

void read_blocks(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory, BlockGroup* groups,
                 std::ptrdiff_t stride) {
  GroupReader(ac, blocks, memory)
      .for_each([&](int column, int row, const PackedGroup& packed) HWY_ATTR {
        GroupVectors group;
        packed.read<true>(group);
        std::int16_t* to = groups[row * stride + column].coefficients.data();
#pragma GCC unroll 32
        for (int i = 0; i < 8 * kVectorsOfAPatch; ++i)
          hn::Store(group[i / kVectorsOfAPatch][i % kVectorsOfAPatch], DI16(), to + i * kLanes);
      });
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(read_dc_values);
HWY_EXPORT(draw_blocks);
HWY_EXPORT(read_blocks);

void read_dc_tile(ByteSpan bytes, Size blocks, TileMemory& memory, DcTile& dc) {
  HWY_DYNAMIC_DISPATCH(read_dc_values)(bytes, blocks, memory, dc);
}

void draw_tile(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory,
               const BlockTarget& target) {
  HWY_DYNAMIC_DISPATCH(draw_blocks)(ac, blocks, memory, target);
}

void read_tile(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory, BlockGroup* groups,
               std::ptrdiff_t stride) {
  HWY_DYNAMIC_DISPATCH(read_blocks)(ac, blocks, memory, groups, stride);
}

}  // namespace stoker
#endif
