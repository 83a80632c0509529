#include "codec/coefficients/coefficient_decoder.h"

#include "base/hash.h"
#include "codec/jpeg/scan_writer.h"

namespace stoker {
namespace {

/// The squares of this size that an area touches.
Rect cells_under(const Rect& area, int width, int height) {
  return {area.left / width, area.top / height, divide_up(area.right, width),
          divide_up(area.bottom, height)};
}

/// The same area, widened to whole squares.
Rect widened(const Rect& area, int width, int height) {
  return {area.left / width * width, area.top / height * height, round_up(area.right, width),
          round_up(area.bottom, height)};
}

/// Pixels are decoded by the layout alone, which the file's hash does not cover.
bool describes(const CoefficientLayout& layout, const JpegHeader& header) {
  bool same = header.baseline && static_cast<const JpegFrame&>(layout) == header;
  for (int c = 0; same && c < layout.component_count(); ++c)
    same = std::ranges::equal(layout.quantizer(c), header.components[c].quantizer);
  return same;
}

}  // namespace

void CoefficientDecoder::add_jobs(const CoefficientLayout& layout, int component,
                                  const Rect& blocks, bool needs_ac) {
  if (component == 0) {
    jobs_.clear();
    ranges_.clear();
  }
  needs_ac_[component] = needs_ac;
  const Rect under = cells_under(blocks, kTileColumns, kTileRows);
  for (const TilePart part : {TilePart::Dc, TilePart::Ac}) {
    if (part == TilePart::Ac && !needs_ac) break;
    std::size_t number = 0;
    for (int row = under.top; row < under.bottom; ++row) {
      for (int column = under.left; column < under.right; ++column) {
        const ByteRange range = layout.range_of(component, part, column, row);
        // Tiles that shared their bytes could take any time to decode.
        if (!ranges_.empty() && range.begin < ranges_.back().end)
          fail_tiles("their table is impossible");
        const Rect all = layout.blocks_in(component, column, row);
        jobs_.push_back(
            {component, part, all, widened(blocks.within(all), kGroupBlocks, 1), number++});
        ranges_.push_back(range);
      }
    }
    if (dc_.size() < number) dc_.resize(number);
  }
}

void CoefficientDecoder::plan_region(const CoefficientLayout& layout, const Rect& region,
                                     int reduction) {
  const Sampling sampling = layout.sampling(reduction);
  for (int c = 0; c < layout.component_count(); ++c) {
    const int side = layout.block_side(c, reduction);
    add_jobs(layout, c,
             c == 0 ? cells_under(region, side, side)
                    : cells_under(region, side * sampling.chroma_x, side * sampling.chroma_y),
             side > 1);
  }
}

void CoefficientDecoder::run_jobs(const Payload& tiles, const Visit& visit) {
  const auto run = [&](std::size_t number, ByteSpan bytes) {
    const Job& job = jobs_[number];
    const WantedBlocks blocks{{job.blocks.width(), job.blocks.height()},
                              job.wanted.shifted(-job.blocks.left, -job.blocks.top),
                              dc_[job.number]};
    if (job.part == TilePart::Ac) return visit(job, bytes, blocks);
    read_dc_tile(bytes, blocks.all, memory_, dc_[job.number]);
    if (!needs_ac_[job.component]) visit(job, {}, blocks);
  };
  tiles.read_each(ranges_, std::cref(run), kBitmapOverread);
}

void CoefficientDecoder::announce(const CoefficientLayout& layout, const Payload& tiles,
                                  const Rect& region, int reduction) {
  plan_region(layout, region, reduction);
  tiles.announce(ranges_, kBitmapOverread);
}

void CoefficientDecoder::decode(const CoefficientLayout& layout, const Payload& tiles,
                                const Rect& region, int reduction, Planes& planes) {
  plan_region(layout, region, reduction);
  const int luma_side = layout.block_side(0, reduction);
  planes.reset(
      layout.sampling(reduction),
      widened(region, kGroupBlocks * layout.blocks_x * luma_side, layout.blocks_y * luma_side));
  std::array<Quantizer, 3> quantizers;
  for (int c = 0; c < layout.component_count(); ++c) quantizers[c] = Quantizer(layout.quantizer(c));
  const auto draw = [&](const Job& job, ByteSpan ac, const WantedBlocks& blocks) {
    const Plane& plane = planes[job.component];
    const int side = layout.block_side(job.component, reduction);
    draw_tile(ac, blocks, memory_,
              {quantizers[job.component], side,
               plane.at(job.wanted.left * side, job.wanted.top * side), plane.stride});
  };
  run_jobs(tiles, std::cref(draw));
}

void CoefficientDecoder::read_rows(const CoefficientLayout& layout, ByteSpan tiles,
                                   const BlockRows::Visit& visit) {
  const auto read = [&](const Job& job, ByteSpan ac, const WantedBlocks& blocks) {
    read_tile(ac, blocks, memory_,
              rows_.row(job.component, job.blocks.top) + job.blocks.left / kGroupBlocks,
              rows_.groups_across(job.component));
  };
  for (int top = 0; top < layout.mcu_rows(); top = rows_.bottom()) {
    rows_.reset(layout, top);
    for (int c = 0; c < layout.component_count(); ++c) {
      add_jobs(layout, c,
               {0, rows_.top_of(c), layout.blocks_of(c).width, rows_.top_of(c) + rows_.rows_of(c)},
               true);
    }
    run_jobs(tiles, std::cref(read));
    visit(rows_);
  }
}

Bytes CoefficientDecoder::restore(const Payload& tiles) {
  Bytes copy;
  const ByteSpan all = tiles.whole(copy);
  const CoefficientLayout layout = CoefficientLayout::parse(all);
  ByteReader rest(all);
  rest.take(layout.end_of_tiles());
  const ByteSpan before_scan = rest.take(layout.bytes_before_scan);
  const JpegHeader header = parse_jpeg_header(before_scan);
  if (!describes(layout, header)) fail_tiles("their header is not their JPEG's");

  Bytes file;
  file.reserve(std::min<std::size_t>(layout.file_bytes, 4 * all.size()));
  append_bytes(file, before_scan);
  ScanWriter scan(header, file);
  read_rows(layout, all, [&](const BlockRows& rows) { scan.write(rows); });
  append_bytes(file, rest.rest());
  if (!scan.is_continued_by(rest.rest()) || file.size() != layout.file_bytes ||
      hash(file) != layout.file_hash)
    fail_tiles("they do not give back their JPEG");
  return file;
}

}  // namespace stoker
