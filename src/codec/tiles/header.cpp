#include "codec/tiles/header.h"

#include "base/bytes.h"
#include "codec/raster/raster.h"

namespace stoker {
namespace {

bool are_possible(const Bands& bands) {
  const bool has_picture = (bands.colors == 1 || bands.colors == 3) && bands.colors <= bands.count;
  if (!has_picture || bands.count > kMaxChannels) return false;
  if (bands.sample_bytes == 1) return bands.max_value == 255;
  if (bands.sample_bytes == 2)
    return bands.max_value > 255 && std::has_single_bit(bands.max_value + 1U);
  return bands.sample_bytes == 4 && bands.max_value == 0;
}

}  // namespace

TilesHeader TilesHeader::parse(ByteSpan front) {
  ByteReader in(front);
  in.take(kTilesMagic.size());
  RasterHeader size;
  const auto width = in.read<std::uint32_t>();
  size.set_size(width, in.read<std::uint32_t>());
  TilesHeader header{{size.width, size.height, in.read<std::uint16_t>()}, {}};
  header.has_bitmaps = header.grid.side % 2 == 1;
  header.grid.side &= ~1;
  header.bands.max_value = in.read<std::uint16_t>();
  header.bands.count = in.read<std::uint8_t>();
  header.bands.sample_bytes = in.read<std::uint8_t>();
  header.bands.colors = in.read<std::uint8_t>();
  header.orientation = in.read<std::uint8_t>();
  const int side = header.grid.side;
  if (side == 0 || side % 64 != 0 || side > 512 || !are_possible(header.bands) ||
      header.orientation < 1 || header.orientation > 8)
    throw_damaged("tiled image", "its header is impossible");
  check_sample_bytes(size.width, size.height, header.bands.count * header.bands.sample_bytes);
  header.table = in.take(4 * header.grid.count());
  return header;
}

Bytes TilesHeader::encode() const {
  Bytes out(kTilesMagic.begin(), kTilesMagic.end());
  for (const int value : {grid.width, grid.height}) append(out, static_cast<std::uint32_t>(value));
  for (const int value : {grid.side + (has_bitmaps ? 1 : 0), bands.max_value})
    append(out, static_cast<std::uint16_t>(value));
  for (const int value : {bands.count, bands.sample_bytes, bands.colors, orientation})
    append(out, static_cast<std::uint8_t>(value));
  out.resize(front_bytes());
  return out;
}

}  // namespace stoker
