#pragma once

// Most of a JPEG's cost is Huffman decoding, which libjpeg must also do above and beside a crop.
// With a seek index, each row of MCUs under the crop can be entered at the last seek point before
// it. This decoder copies just those bytes, without their stuffing, and cuts them into runs: one
// for each row, and another after each restart marker. The runs do not depend on each other, so the
// kernel in lanes.h decodes several at a time.

#include <memory>
#include <vector>

#include "codec/jpeg/lanes.h"
#include "codec/jpeg/seek_index.h"

namespace stoker {

/// Decodes only the MCUs under a region of a baseline JPEG, which its seek index finds. The planes
/// equal libjpeg-turbo's. It stays within its buffers whatever the stream and the index hold.
class IndexedJpegDecoder {
 public:
  /// `header` points into the front of `file`. `region` is on the grid of
  /// header.sampling(reduction).
  void decode(const JpegHeader& header, const Payload& file, SeekIndex index, const Rect& region,
              int reduction, Planes& planes);
  /// Tells the storage which bytes decode() will read.
  void announce(const JpegHeader& header, const Payload& file, SeekIndex index, const Rect& region,
                int reduction);

 private:
  void set_up_tables(const JpegHeader& header);
  /// Finds the first point and the file's bytes for each row of `mcus`.
  void find_rows(const JpegHeader& header, const Payload& file, SeekIndex& index, const Rect& mcus);
  /// Unstuffs those bytes and cuts them into runs. Returns the stream.
  const std::uint8_t* gather_runs(const JpegHeader& header, const Payload& file, const Rect& mcus);

  std::unique_ptr<LaneMemory> memory_;
  /// The positions are set up for an MCU of this width, whose blocks have these Huffman tables.
  int blocks_x_ = 0;
  std::array<std::array<std::uint16_t, 2>, 6> block_tables_{};
  Scratch<std::uint8_t> stream_;
  std::vector<SeekPoint> starts_;
  std::vector<ByteRange> rows_;
  std::vector<Run> runs_;
};

}  // namespace stoker
