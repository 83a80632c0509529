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
  /// `region` is on the grid of header.sampling(reduction).
  void decode(const JpegHeader& header, const SeekIndex& index, const Rect& region, int reduction,
              Planes& planes);

 private:
  void set_up_tables(const JpegHeader& header);
  /// Unstuffs the bytes under `mcus` and cuts them into runs. Returns the stream.
  const std::uint8_t* gather_runs(const JpegHeader& header, const SeekIndex& index,
                                  const Rect& mcus);

  std::unique_ptr<LaneMemory> memory_ = std::make_unique<LaneMemory>();
  /// The Huffman table of each block of an MCU, for which the positions are set up.
  std::array<std::array<std::uint16_t, 2>, 6> block_tables_{};
  Scratch<std::uint8_t> stream_;
  std::vector<Run> runs_;
};

}  // namespace stoker
