#pragma once

// The kernels that decode one part of a coefficient tile. A tile's bitmaps each say which items of
// the next exist, so counting their bits finds any range of columns without spreading the others.
// No count is stored, and each bitmap is checked to lie within the tile. All throw DataError,
// and may read kBitmapOverread bytes after the tile.

#include "codec/bitmaps/numbers.h"
#include "codec/coefficients/layout.h"
#include "codec/jpeg/block_group.h"

namespace stoker {

/// The DC values of a tile's blocks, by row and column.
struct DcTile {
  /// The last group is filled up with zeros.
  std::array<std::array<std::int16_t, kTileColumns>, kTileRows> rows;
  /// A vector may be loaded from any value.
  std::array<std::int16_t, 32> padding;
};

/// The blocks that are wanted of a tile, counted from its corner. Its sides are whole groups.
struct WantedBlocks {
  /// The tile's own columns and rows of blocks.
  Size all;
  Rect wanted;
  const DcTile& dc;
};

/// Where the pixels of the first of those blocks go.
struct BlockTarget {
  const Quantizer& quantizer;
  /// A block has 1, 2, 4 or 8 samples each way.
  int side;
  std::uint8_t* pixels;
  std::ptrdiff_t stride;
};

/// It keeps its memory from tile to tile.
struct TileMemory {
  Scratch<std::uint8_t> masks;
  Scratch<std::int16_t> numbers;
};

void read_dc_tile(ByteSpan bytes, Size blocks, TileMemory& memory, DcTile& dc);

/// With a side of 1, the AC part is not read, and may be empty.
void draw_tile(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory,
               const BlockTarget& target);

/// Writes the coefficients to groups whose rows are `stride` groups apart.
void read_tile(ByteSpan ac, const WantedBlocks& blocks, TileMemory& memory, BlockGroup* groups,
               std::ptrdiff_t stride);

}  // namespace stoker
