#pragma once

#include <optional>

#include "codec/coefficients/coefficient_decoder.h"
#include "codec/jpeg/walk.h"

namespace stoker {

/// Makes coefficient tiles of a baseline JPEG while it is walked. One per thread; it keeps its
/// memory.
class CoefficientEncoder {
 public:
  /// Takes a JPEG's rows from the top down. Those at the top begin a new one.
  void add(const BlockRows& rows);
  /// Returns the tiles, unless they would have more than `most_bytes` or not give back the file.
  /// `walked` is the result of the walk that gave the rows.
  std::optional<Bytes> finish(ByteSpan file, const JpegHeader& header,
                              const JpegWalker::Result& walked, std::size_t most_bytes);

 private:
  /// One part of all tiles of a component.
  struct Section {
    Bytes bytes;
    std::vector<std::size_t> ends;
  };

  /// In the order in which they are stored.
  std::array<Section, 6> sections_;
  /// Of the coefficients so far.
  std::uint64_t hash_ = 0;
  Scratch<std::int16_t> numbers_;
  CoefficientDecoder decoder_;
};

}  // namespace stoker
