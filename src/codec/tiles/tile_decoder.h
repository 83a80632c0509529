#pragma once

#include <memory>

#include "codec/tiles/header.h"

struct ZSTD_DCtx_s;

namespace stoker {

/// One per thread; it keeps its memory from image to image.
class TileDecoder {
 public:
  /// Decodes the first `count` bands of at least `region`. Throws DataError.
  void decode(const Payload& file, const TilesHeader& header, const Rect& region, int count,
              Planes& planes);

 private:
  struct FreeContext {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  const std::uint8_t* decompress(ByteSpan tile, std::size_t size);

  std::unique_ptr<ZSTD_DCtx_s, FreeContext> context_;
  Scratch<std::uint8_t> residuals_;
  Scratch<std::int16_t> numbers_;
};

/// The bytes of the file that a region needs.
std::vector<ByteRange> ranges_of_tiles(const TilesHeader& header, const Rect& region);

}  // namespace stoker
