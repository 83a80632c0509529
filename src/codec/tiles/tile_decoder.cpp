#include "codec/tiles/tile_decoder.h"

#include <zstd.h>

#include "base/bytes.h"
#include "base/copy_row.h"
#include "codec/bitmaps/numbers.h"
#include "codec/raster/raster.h"
#include "codec/tiles/residuals.h"

namespace stoker {
namespace {

void copy_plain_tile(const std::uint8_t* samples, const Rect& area, const Planes& planes) {
  const std::size_t row_bytes = std::size_t{1} * area.width() * planes.sampling().sample_bytes;
  for (int band = 0; band < planes.sampling().planes(); ++band) {
    std::uint8_t* row = planes.bytes_at(band, area.left, area.top);
    const std::ptrdiff_t stride = planes[band].stride;
    for (int y = area.height(); y > 0; --y, samples += row_bytes, row += stride)
      copy_row(samples, row_bytes, row);
  }
}

}  // namespace

void TileDecoder::FreeContext::operator()(ZSTD_DCtx_s* context) const { ZSTD_freeDCtx(context); }

std::vector<ByteRange> ranges_of_tiles(const TilesHeader& header, const Rect& region) {
  return header.grid.ranges_of(header.grid.tiles_under(region), header.table, header.front_bytes());
}

const std::uint8_t* TileDecoder::decompress(ByteSpan tile, std::size_t size) {
  std::uint8_t* out = residuals_.get(size + std::max(kResidualOverread, kBitmapOverread));
  if (load<std::uint32_t>(tile.data()) != ZSTD_MAGICNUMBER) {
    for (std::size_t at = 0; at < size; at += kResidualsOfAList) {
      read_values(
          tile, {reinterpret_cast<std::int8_t*>(out + at), std::min(kResidualsOfAList, size - at)},
          numbers_);
    }
    return out;
  }
  if (!context_) context_.reset(ZSTD_createDCtx());
  if (!context_) throw std::bad_alloc();
  if (ZSTD_decompressDCtx(context_.get(), out, size, tile.data(), tile.size()) != size)
    throw_damaged("tiled image", "a tile does not decompress to its size");
  return out;
}

void TileDecoder::decode(const Payload& file, const TilesHeader& header, const Rect& region,
                         int count, Planes& planes) {
  const TileGrid& grid = header.grid;
  const Rect tiles = grid.tiles_under(region);
  const Rect first = grid.area_of(tiles.left, tiles.top);
  const Rect last = grid.area_of(tiles.right - 1, tiles.bottom - 1);
  planes.reset(sampling_of_bands(grid.width, grid.height, count, header.bands.sample_bytes),
               {first.left, first.top, last.right, last.bottom});
  const std::size_t pixel_bytes = std::size_t{1} * header.bands.count * header.bands.sample_bytes;
  const auto draw = [&](std::size_t number, ByteSpan tile) {
    const auto place = static_cast<int>(number);
    const Rect area =
        grid.area_of(tiles.left + place % tiles.width(), tiles.top + place / tiles.width());
    const std::size_t size = pixel_bytes * area.width() * area.height();
    if (tile.size() == size) return copy_plain_tile(tile.data(), area, planes);
    add_up_residuals(header, decompress(tile, size), area,
                     std::min(area.bottom, region.bottom) - area.top, planes);
  };
  const std::vector<ByteRange> ranges = ranges_of_tiles(header, region);
  const bool is_plain =
      ranges.size() == 1 && ranges[0].size() == pixel_bytes * first.width() * first.height();
  file.read_each(ranges, std::cref(draw), is_plain ? 0 : kBitmapOverread);
}

}  // namespace stoker
