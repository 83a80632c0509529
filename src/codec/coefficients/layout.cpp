#include "codec/coefficients/layout.h"

#include "base/bytes.h"
#include "codec/bitmaps/numbers.h"

namespace stoker {
namespace {

constexpr std::size_t kFixedBytes = 32;

/// The table's entries before those of a component.
std::size_t entries_before(const CoefficientLayout& layout, int component) {
  const auto count_of = [&](int c) {
    const Size tiles = layout.tiles_of(c);
    return std::size_t{2} * tiles.width * tiles.height;
  };
  return component == 0 ? 0 : count_of(0) + (component - 1) * count_of(1);
}

}  // namespace

Size CoefficientLayout::tiles_of(int component) const {
  const Size blocks = blocks_of(component);
  return {divide_up(blocks.width, kTileColumns), divide_up(blocks.height, kTileRows)};
}

Rect CoefficientLayout::blocks_in(int component, int column, int row) const {
  const Size blocks = blocks_of(component);
  return Rect{0, 0, kTileColumns, kTileRows}
      .shifted(column * kTileColumns, row * kTileRows)
      .within({0, 0, blocks.width, blocks.height});
}

ByteRange CoefficientLayout::range_of(int component, TilePart part, int column, int row) const {
  const Size tiles = tiles_of(component);
  const std::size_t entry =
      entries_before(*this, component) + column +
      std::size_t{1} * tiles.width * (part == TilePart::Dc ? row : tiles.height + row);
  return {front_bytes() + (entry == 0 ? 0 : load<std::uint32_t>(&table[4 * entry - 4])),
          front_bytes() + load<std::uint32_t>(&table[4 * entry])};
}

std::size_t CoefficientLayout::front_bytes() const {
  return kFixedBytes + quantizers.size() + table.size();
}

std::size_t CoefficientLayout::end_of_tiles() const {
  return front_bytes() + load<std::uint32_t>(table.last(4).data());
}

CoefficientLayout CoefficientLayout::parse(ByteSpan front) {
  ByteReader in(front);
  in.take(kCoefficientsMagic.size());
  CoefficientLayout layout;
  layout.width = in.read<std::uint16_t>();
  layout.height = in.read<std::uint16_t>();
  const int components = in.read<std::uint8_t>();
  layout.model = components == 1 ? ColorModel::Gray : ColorModel::YCbCr;
  layout.blocks_x = in.read<std::uint8_t>();
  layout.blocks_y = in.read<std::uint8_t>();
  layout.orientation = in.read<std::uint8_t>();
  const auto is_up_to = [](int value, int most) { return value >= 1 && value <= most; };
  const int most_blocks = components == 1 ? 1 : 2;
  if (components != layout.component_count() || !is_up_to(layout.blocks_x, most_blocks) ||
      !is_up_to(layout.blocks_y, most_blocks) || !is_up_to(layout.orientation, 8))
    fail_tiles("their header is impossible");
  check_image_size(layout.width, layout.height);
  layout.file_hash = in.read<std::uint64_t>();
  layout.file_bytes = in.read<std::uint32_t>();
  layout.bytes_before_scan = in.read<std::uint32_t>();
  layout.quantizers = in.take(64UL * components);
  layout.table = in.take(4 * entries_before(layout, components));
  return layout;
}

Bytes CoefficientLayout::encode() const {
  Bytes out(kCoefficientsMagic.begin(), kCoefficientsMagic.end());
  for (const int value : {width, height}) append(out, static_cast<std::uint16_t>(value));
  for (const int value : {component_count(), blocks_x, blocks_y, orientation})
    append(out, static_cast<std::uint8_t>(value));
  append(out, file_hash);
  append(out, file_bytes);
  append(out, bytes_before_scan);
  append_bytes(out, quantizers);
  return out;
}

}  // namespace stoker
