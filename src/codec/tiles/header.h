#pragma once

// Stoker's own lossless form of an image, in which a crop costs only the squares under it. Each
// tile holds what is left of its samples after a prediction from their neighbours, as bitmaps or
// compressed by zstd. A table at the front says where each tile ends. docs/format.md specifies the
// bytes.

#include <string_view>

#include "base/tile_grid.h"
#include "codec/bands.h"

namespace stoker {

constexpr std::string_view kTilesMagic = "\x89TILES\r\n";

/// A tile of bitmaps has a list of values for each so many of its residuals.
constexpr std::size_t kResidualsOfAList = 8192;

struct TilesHeader {
  static constexpr std::size_t kBytes = 24;

  TileGrid grid;
  Bands bands;
  int orientation = 1;
  /// Whether any tile holds bitmaps, which format 2 does not know.
  bool has_bitmaps = false;
  /// It points into the file.
  ByteSpan table{};

  /// The size of the header and the table.
  std::size_t front_bytes() const { return kBytes + 4 * grid.count(); }
  /// Whether red and blue are predicted from green too.
  bool uses_green() const { return bands.colors == 3 && bands.sample_bytes != 4; }

  /// `front` must hold the table. Throws DataError.
  static TilesHeader parse(ByteSpan front);
  /// The header, and a table of zeros.
  Bytes encode() const;
};

}  // namespace stoker
