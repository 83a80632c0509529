#include "record/mask_tiles.h"

#include "base/bytes.h"
#include "base/limits.h"
#include "record/mask.h"

namespace stoker {
namespace {

constexpr int kMaskTileSide = 256;
constexpr std::size_t kMaskHeaderBytes = 12;

[[noreturn]] void fail_mask_tiles() {
  throw DataError("the tiles of its segmentation do not make a mask; pack the dataset again");
}

void copy_runs(RunReader& from, std::int64_t pixels, RunWriter& to) {
  while (pixels > 0) {
    const std::int64_t length = std::min(from.left(), pixels);
    to.add(from.value(), length);
    from.advance(length);
    pixels -= length;
  }
}

Mask parse_mask_tile(ByteSpan bytes, const Rect& area, bool binary) {
  Mask tile{area.width(), area.height()};
  tile.runs.resize(bytes.size() / 8);
  tile.values.resize(bytes.size() / 8);
  std::int64_t pixels = 0;
  for (std::size_t run = 0; run < tile.runs.size(); ++run) {
    pixels += tile.runs[run] = load<std::uint32_t>(&bytes[8 * run]);
    tile.values[run] = load<std::uint32_t>(&bytes[8 * run + 4]);
    if (binary && tile.values[run] > 1) fail_mask_tiles();
  }
  if (pixels != std::int64_t{tile.width} * tile.height) fail_mask_tiles();
  return tile;
}

}  // namespace

Bytes MaskTiles::encode(const Mask& mask) {
  const TileGrid grid{mask.width, mask.height, kMaskTileSide};
  std::vector<RunWriter> tiles(grid.count(), RunWriter(0, 0, false));
  RunReader runs(mask);
  for (int x = 0; x < mask.width; ++x) {
    for (int row = 0; row < grid.rows(); ++row) {
      copy_runs(runs, grid.area_of(0, row).height(),
                tiles[std::size_t{1} * row * grid.columns() + x / grid.side]);
    }
  }
  Bytes out;
  for (const int value : {mask.width, mask.height}) append(out, static_cast<std::uint32_t>(value));
  append(out, std::uint16_t{kMaskTileSide});
  append(out, static_cast<std::uint16_t>(mask.values.empty() ? 1 : 0));
  const std::size_t front = kMaskHeaderBytes + 4 * tiles.size();
  out.resize(front);
  for (std::size_t number = 0; number < tiles.size(); ++number) {
    const Mask tile = tiles[number].take();
    for (std::size_t run = 0; run < tile.runs.size(); ++run) {
      append(out, tile.runs[run]);
      append(out, tile.values[run]);
    }
    store(&out[kMaskHeaderBytes + 4 * number], static_cast<std::uint32_t>(out.size() - front));
  }
  return out;
}

MaskTiles::MaskTiles(const Payload& stored) : stored_(stored) {
  ByteReader in(stored.front());
  grid_ = {in.read<int>(), in.read<int>(), in.read<std::uint16_t>()};
  binary_ = in.read<std::uint16_t>() != 0;
  if (grid_.width <= 0 || grid_.height <= 0 || grid_.side == 0 ||
      grid_.width > kMaxPixels / grid_.height)
    fail_mask_tiles();
  table_ = in.take(4 * grid_.count());
}

std::size_t MaskTiles::front_bytes() const { return kMaskHeaderBytes + table_.size(); }

Mask MaskTiles::blank() const {
  RunWriter out(grid_.width, grid_.height, binary_);
  out.add(0, grid_.width * grid_.height);
  return out.take();
}

void MaskTiles::announce(const Rect& region) const {
  stored_.announce(grid_.ranges_of(grid_.tiles_under(region), table_, front_bytes()));
}

Mask MaskTiles::read(const Rect& region) const {
  if (region.empty()) return blank();
  const Rect under = grid_.tiles_under(region);
  std::vector<Mask> tiles;
  const auto parse = [&](std::size_t number, ByteSpan bytes) {
    const auto place = static_cast<int>(number);
    const Rect area =
        grid_.area_of(under.left + place % under.width(), under.top + place / under.width());
    tiles.push_back(parse_mask_tile(bytes, area, binary_));
  };
  stored_.read_each(grid_.ranges_of(under, table_, front_bytes()), parse);

  const Rect first = grid_.area_of(under.left, under.top);
  const Rect last = grid_.area_of(under.right - 1, under.bottom - 1);
  std::vector<RunReader> readers(tiles.begin(), tiles.end());
  RunWriter out(grid_.width, grid_.height, binary_);
  out.add(0, first.left * grid_.height);
  for (int x = first.left; x < last.right; ++x) {
    out.add(0, first.top);
    for (std::size_t tile = (x - first.left) / grid_.side; tile < tiles.size();
         tile += under.width())
      copy_runs(readers[tile], tiles[tile].height, out);
    out.add(0, grid_.height - last.bottom);
  }
  out.add(0, (grid_.width - last.right) * grid_.height);
  return out.take();
}

}  // namespace stoker
