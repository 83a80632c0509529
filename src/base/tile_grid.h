#pragma once

#include <vector>

#include "base/payload.h"
#include "base/rect.h"
#include "base/scratch.h"

namespace stoker {

/// Says which part of a picture each square of a grid covers. They are numbered row by row, and
/// those at the right and the bottom are cut off.
struct TileGrid {
  int width = 0;
  int height = 0;
  int side = 0;

  int columns() const { return divide_up(width, side); }
  int rows() const { return divide_up(height, side); }
  std::size_t count() const { return static_cast<std::size_t>(columns()) * rows(); }
  Rect area_of(int column, int row) const {
    return Rect{0, 0, side, side}.shifted(column * side, row * side).within({0, 0, width, height});
  }
  /// The columns and the rows of the tiles that a region touches.
  Rect tiles_under(const Rect& region) const {
    return {region.left / side, region.top / side, divide_up(region.right, side),
            divide_up(region.bottom, side)};
  }
  /// The bytes of those tiles, row by row. `table` has a u32 for the end of each tile, counted from
  /// `start`.
  std::vector<ByteRange> ranges_of(const Rect& tiles, ByteSpan table, std::size_t start) const;
};

}  // namespace stoker
