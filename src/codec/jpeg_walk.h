#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "codec/jpeg_huffman.h"
#include "codec/seek_index.h"

namespace stoker {

/// Walks a baseline JPEG's entropy-coded data once, without making pixels, to check and index it.
class JpegWalker {
 public:
  struct Result {
    Bytes seek_index;
    /// Bytes that no MCU used, other than zeros. A few are common; many suggest damage.
    std::size_t stray_bytes = 0;
  };

  /// Throws DataError for damage. Empty if the stream bends the rules in a way that libjpeg may
  /// still accept.
  std::optional<Result> walk(const JpegHeader& header);

 private:
  std::unique_ptr<HuffmanCache> huffman_ = std::make_unique<HuffmanCache>();
  Scratch<std::uint8_t> stream_;
  std::vector<SeekPoint> points_;
};

}  // namespace stoker
