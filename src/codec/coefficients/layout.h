#pragma once

// Stoker's own form of a baseline JPEG: the same coefficients as bitmaps that SIMD spreads, with no
// Huffman codes. Each component is cut into tiles, so that a crop costs only those under it, and
// the DC values lie apart, since a decode at an eighth needs nothing else. The JPEG's own header
// and whatever followed its scan come last, and are read only to give the file back. docs/format.md
// specifies the bytes.

#include <string_view>

#include "base/payload.h"
#include "codec/jpeg/header.h"

namespace stoker {

constexpr std::string_view kCoefficientsMagic =
    "\x89"
    "COEFS\r\n";

/// A tile's blocks. It is wide because a decoder can enter it at any group of columns.
constexpr int kTileColumns = 64;
constexpr int kTileRows = 8;

/// A tile is stored in two parts.
enum class TilePart : std::uint8_t { Dc, Ac };

/// The front of coefficient tiles. The spans point into it.
struct CoefficientLayout : JpegFrame {
  /// These describe the JPEG file.
  std::uint64_t file_hash = 0;
  std::uint32_t file_bytes = 0;
  std::uint32_t bytes_before_scan = 0;
  /// 64 bytes for each component, in zigzag order.
  ByteSpan quantizers{};
  /// A u32 for the end of each part of each tile.
  ByteSpan table{};

  ByteSpan quantizer(int component) const { return quantizers.subspan(64UL * component, 64); }
  /// A component's columns and rows of tiles.
  Size tiles_of(int component) const;
  /// The blocks of one of them.
  Rect blocks_in(int component, int column, int row) const;
  /// Where that part of a tile lies. The table may be wrong; a Payload refuses such a range.
  ByteRange range_of(int component, TilePart part, int column, int row) const;

  /// The size of the header and the table.
  std::size_t front_bytes() const;
  /// Where the bytes before the JPEG's scan begin. Those after its scan follow them.
  std::size_t end_of_tiles() const;

  /// `front` must hold the table. Throws DataError.
  static CoefficientLayout parse(ByteSpan front);
  /// The header, without the table.
  Bytes encode() const;
};

}  // namespace stoker
