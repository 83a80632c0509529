#pragma once

// A large mask, cut into squares that each have runs of their own. A crop then reads and goes
// through only the runs near it. docs/format.md specifies the bytes.

#include "base/tile_grid.h"
#include "stoker/record.h"

namespace stoker {

/// A view of such a mask. Its methods throw DataError, whatever the bytes hold.
class MaskTiles {
 public:
  /// The mask's runs must add up to its size.
  static Bytes encode(const Mask& mask);

  explicit MaskTiles(const Payload& stored);

  /// The size of the header and the table.
  std::size_t front_bytes() const;
  /// A mask of the right size and kind that is 0 everywhere.
  Mask blank() const;
  /// A mask of the whole size, whose values are right at least within `region`.
  Mask read(const Rect& region) const;
  Mask read_all() const { return read({0, 0, grid_.width, grid_.height}); }
  /// Tells the storage which bytes read() will need.
  void announce(const Rect& region) const;

 private:
  Payload stored_;
  TileGrid grid_;
  bool binary_ = false;
  ByteSpan table_;
};

}  // namespace stoker
