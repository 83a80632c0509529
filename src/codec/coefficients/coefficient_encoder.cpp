#include "codec/coefficients/coefficient_encoder.h"

#include "base/hash.h"
#include "codec/coefficients/tile_writer.h"
#include "codec/jpeg/scan_writer.h"

namespace stoker {

static_assert(BlockRows::kMcuRows % kTileRows == 0);

void CoefficientEncoder::add(const BlockRows& rows) {
  if (rows.top() == 0) {
    for (Section& section : sections_) {
      section.bytes.clear();
      section.ends.clear();
    }
    hash_ = 0;
  }
  hash_ = hash(rows.bytes(), hash_);
  const CoefficientLayout layout{rows.frame()};
  for (int c = 0; c < layout.component_count(); ++c) {
    Section& dc = sections_[2UL * c];
    Section& ac = sections_[2UL * c + 1];
    for (int y = rows.top_of(c); y < rows.top_of(c) + rows.rows_of(c); y += kTileRows) {
      for (int column = 0; column < layout.tiles_of(c).width; ++column) {
        const Rect blocks = layout.blocks_in(c, column, y / kTileRows);
        const TileBlocks tile{rows.row(c, y) + blocks.left / kGroupBlocks,
                              rows.groups_across(c),
                              {blocks.width(), blocks.height()}};
        append_dc_tile(tile, dc.bytes);
        dc.ends.push_back(dc.bytes.size());
        append_ac_tile(tile, numbers_, ac.bytes);
        ac.ends.push_back(ac.bytes.size());
      }
    }
  }
}

std::optional<Bytes> CoefficientEncoder::finish(ByteSpan file, const JpegHeader& header,
                                                const JpegWalker::Result& walked,
                                                std::size_t most_bytes) {
  if (!walked.canonical || !ScanWriter::can_use_tables(header)) return std::nullopt;
  Bytes quantizers;
  for (int c = 0; c < header.component_count(); ++c) {
    if (header.components[c].quantizer.size() != 64) return std::nullopt;
    append_bytes(quantizers, header.components[c].quantizer);
  }
  const ByteSpan before_scan = file.first(file.size() - header.scan.size());
  const ByteSpan after_scan = header.scan.subspan(walked.full_bytes);
  Bytes out = CoefficientLayout{header, hash(file), static_cast<std::uint32_t>(file.size()),
                                static_cast<std::uint32_t>(before_scan.size()), quantizers}
                  .encode();
  std::size_t start = 0;
  for (const Section& section : sections_) {
    for (const std::size_t end : section.ends) append(out, static_cast<std::uint32_t>(start + end));
    start += section.bytes.size();
  }
  const std::size_t size = out.size() + start + before_scan.size() + after_scan.size();
  if (size > most_bytes) return std::nullopt;
  out.reserve(size);
  for (const Section& section : sections_) append_bytes(out, section.bytes);
  append_bytes(out, before_scan);
  append_bytes(out, after_scan);

  std::uint64_t read_back = 0;
  decoder_.read_rows(CoefficientLayout::parse(out), out,
                     [&](const BlockRows& rows) { read_back = hash(rows.bytes(), read_back); });
  if (read_back != hash_) return std::nullopt;
  return out;
}

}  // namespace stoker
