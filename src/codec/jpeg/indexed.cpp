#include "codec/jpeg/indexed.h"

#include <algorithm>

#include "codec/jpeg/unstuff.h"

namespace stoker {
namespace {

/// The MCUs from the last seek point before a region up to its end.
Rect mcus_under(const JpegHeader& header, const SeekIndex& index, const Rect& region,
                int reduction) {
  const int mcu_width = 8 * header.blocks_x / reduction;
  const int mcu_height = 8 * header.blocks_y / reduction;
  return {region.left / mcu_width / index.interval() * index.interval(), region.top / mcu_height,
          divide_up(region.right, mcu_width), divide_up(region.bottom, mcu_height)};
}

}  // namespace

void IndexedJpegDecoder::set_up_tables(const JpegHeader& header) {
  if (!memory_) memory_ = std::make_unique<LaneMemory>();
  for (int c = 0; c < header.component_count(); ++c)
    memory_->quantizers[c] = Quantizer(header.components[c].quantizer);

  const HuffmanTables& tables = memory_->huffman.prepare(header);
  const int blocks = header.mcu_blocks();
  decltype(block_tables_) wanted{};
  for (int b = 0; b < blocks; ++b) {
    wanted[b] = {tables.dc[header.component_of(b)], tables.ac[header.component_of(b)]};
  }
  if (wanted == block_tables_ && header.blocks_x == blocks_x_) return;
  block_tables_ = wanted;
  blocks_x_ = header.blocks_x;

  auto& positions = memory_->positions;
  std::fill(positions.begin() + kStripEnd, positions.end(),
            LaneMemory::Position{HuffmanTables::kIdle, kStripEnd});
  const int mcus = strip_mcus(blocks);
  for (int mcu = 0, at = kStripEnd - mcus * blocks * 64; mcu < mcus; ++mcu) {
    for (int b = 0; b < blocks; ++b) {
      const int first_slot = slot_in_strip(header, mcu, b);
      for (int k = 0; k < 64; ++k, ++at) {
        positions[at].table = wanted[b][k == 0 ? 0 : 1];
        positions[at + 1].slot = static_cast<std::uint16_t>(first_slot + kZigzagSlots[k]);
      }
    }
  }
}

void IndexedJpegDecoder::find_rows(const JpegHeader& header, const Payload& file, SeekIndex& index,
                                   const Rect& mcus) {
  const std::size_t scan = file.front().size() - header.scan.size();
  const int first_point = mcus.left / index.interval();
  const int end_point = divide_up(mcus.right, index.interval());
  index.load_rows(mcus.top, mcus.bottom);
  starts_.clear();
  rows_.clear();
  for (int row = mcus.top; row < mcus.bottom; ++row) {
    const SeekPoint& from = starts_.emplace_back(index.point(row, first_point));
    const ByteRange bytes{scan + from.bit / 8,
                          std::min(scan + index.point(row, end_point).bit / 8 + 2, file.size())};
    // Rows overlap by at most the two bytes that hold the bit where they meet.
    if (bytes.begin >= bytes.end || (!rows_.empty() && bytes.begin + 2 < rows_.back().end))
      fail_seek_index();
    rows_.push_back(bytes);
  }
}

const std::uint8_t* IndexedJpegDecoder::gather_runs(const JpegHeader& header, const Payload& file,
                                                    const Rect& mcus) {
  std::size_t room = 0;
  for (const ByteRange& row : rows_) room += row.size();
  std::uint8_t* stream = stream_.get(room + kStreamPadding);
  const int restart = header.restart_interval;
  std::size_t written = 0;
  runs_.clear();

  const auto gather_row = [&](std::size_t number, ByteSpan bytes) {
    const int row = mcus.top + static_cast<int>(number);
    SeekPoint from{starts_[number].bit % 8, starts_[number].dc};
    for (int column = mcus.left; column < mcus.right;) {
      const std::size_t begin = from.bit / 8;
      if (begin >= bytes.size()) fail_seek_index();
      const Unstuffed piece = unstuff(bytes.subspan(begin), stream + written);
      int count = mcus.right - column;
      if (restart != 0)
        count = std::min(count, restart - (row * header.mcu_columns() + column) % restart);
      runs_.push_back({static_cast<std::int64_t>(written * 8 + from.bit % 8),
                       static_cast<std::int64_t>((written + piece.written) * 8), row, column, count,
                       from.dc});
      written += piece.written;
      column += count;
      from = {(begin + piece.read + 2) * 8, {}};  // after the restart marker
    }
  };
  file.read_each(rows_, std::cref(gather_row));
  return stream;
}

void IndexedJpegDecoder::announce(const JpegHeader& header, const Payload& file, SeekIndex index,
                                  const Rect& region, int reduction) {
  find_rows(header, file, index, mcus_under(header, index, region, reduction));
  file.announce(rows_);
}

void IndexedJpegDecoder::decode(const JpegHeader& header, const Payload& file, SeekIndex index,
                                const Rect& region, int reduction, Planes& planes) {
  const int mcu_width = 8 * header.blocks_x / reduction;
  const int mcu_height = 8 * header.blocks_y / reduction;
  const Rect mcus = mcus_under(header, index, region, reduction);
  set_up_tables(header);
  find_rows(header, file, index, mcus);
  const std::uint8_t* stream = gather_runs(header, file, mcus);
  planes.reset(header.sampling(reduction), {mcus.left * mcu_width, mcus.top * mcu_height,
                                            mcus.right * mcu_width, mcus.bottom * mcu_height});
  if (!decode_runs(header, stream, runs_, *memory_, planes)) {
    memory_->coefficients = {};
    fail_seek_index();
  }
}

}  // namespace stoker
