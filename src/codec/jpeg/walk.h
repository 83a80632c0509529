#pragma once

// Packing passes over each baseline JPEG once, to find damage, to get its coefficients and to note
// its seek points. The walk reads a copy without the stuffed zero bytes, and counts those back in,
// because seek points refer to the file as it is.

#include <memory>
#include <optional>
#include <vector>

#include "codec/jpeg/block_rows.h"
#include "codec/jpeg/huffman.h"
#include "codec/jpeg/seek_index.h"

namespace stoker {

/// Decodes a baseline JPEG's entropy-coded data once, without making pixels.
class JpegWalker {
 public:
  struct Result {
    /// The bytes of the scan up to the last that its MCUs fill.
    std::size_t full_bytes = 0;
    /// Bytes that no MCU used, other than zeros. A few are common; many suggest damage.
    std::size_t stray_bytes = 0;
    /// Whether the scan is coded as ScanWriter would code it, if ScanWriter can use its tables.
    bool canonical = false;
  };

  /// Gives `visit`, if there is one, all coefficients from the top down. Throws DataError for
  /// damage. Empty if the stream bends the rules in a way that libjpeg may still accept.
  std::optional<Result> walk(const JpegHeader& header, const BlockRows::Visit& visit = {});
  /// For the JPEG of the last walk, which had a result.
  Bytes seek_index(const JpegHeader& header) const;

  struct Memory {
    HuffmanCache huffman;
    Scratch<std::uint8_t> stream;
    BlockRows rows;
    std::vector<SeekPoint> points;
  };

 private:
  std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
};

}  // namespace stoker
