#pragma once

// Packing passes over each baseline JPEG once, to find damage and to note its seek points. That
// needs the DC values, but of the AC symbols only their lengths and how many coefficients they
// cover. So a table of "leaps" takes several AC symbols in one look-up, and single symbols are
// decoded only where no leap fits. The walk reads a copy without the stuffed zero bytes, and counts
// those back in, because seek points refer to the file as it is.

#include <memory>
#include <optional>
#include <vector>

#include "codec/jpeg/huffman.h"
#include "codec/jpeg/seek_index.h"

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

  /// Passes over all the AC symbols whose codes lie within the next kLeapBits bits.
  struct Leap {
    std::uint8_t bits;
    /// Coefficients passed; 64 if not even one code fits.
    std::uint8_t advance;
    /// Nonzero if the last symbol ends the block.
    std::uint16_t end;
  };
  static constexpr int kLeapBits = 11;
  using Leaps = std::array<Leap, 1 << kLeapBits>;

 private:
  void build_leaps(const JpegHeader& header, const HuffmanTables& tables);

  /// By component.
  std::vector<Leaps> leaps_ = std::vector<Leaps>(3);
  std::unique_ptr<HuffmanCache> huffman_ = std::make_unique<HuffmanCache>();
  Scratch<std::uint8_t> stream_;
  std::vector<SeekPoint> points_;
};

}  // namespace stoker
