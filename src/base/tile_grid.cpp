#include "base/tile_grid.h"

#include <utility>

#include "base/bytes.h"

namespace stoker {

std::vector<ByteRange> TileGrid::ranges_of(const Rect& tiles, ByteSpan table,
                                           std::size_t start) const {
  const auto end_of = [&](std::size_t tile) {
    return start + load<std::uint32_t>(&table[4 * tile]);
  };
  std::vector<ByteRange> ranges;
  for (std::size_t row = tiles.top; std::cmp_less(row, tiles.bottom); ++row) {
    for (int column = tiles.left; column < tiles.right; ++column) {
      const std::size_t tile = row * columns() + column;
      ranges.push_back({tile == 0 ? start : end_of(tile - 1), end_of(tile)});
    }
  }
  return ranges;
}

}  // namespace stoker
