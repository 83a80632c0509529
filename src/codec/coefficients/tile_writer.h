#pragma once

// The kernels that encode one part of a coefficient tile.

#include "codec/coefficients/layout.h"
#include "codec/jpeg/block_group.h"

namespace stoker {

/// The coefficients of a tile.
struct TileBlocks {
  const BlockGroup* groups;
  /// In groups.
  std::ptrdiff_t stride;
  /// Its columns and rows of blocks.
  Size size;
};

void append_dc_tile(const TileBlocks& tile, Bytes& out);
void append_ac_tile(const TileBlocks& tile, Scratch<std::int16_t>& memory, Bytes& out);

}  // namespace stoker
