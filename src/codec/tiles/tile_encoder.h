#pragma once

#include <memory>

#include "codec/tiles/header.h"

struct ZSTD_CCtx_s;

namespace stoker {

class Decoder;

/// An image with at most this many bytes of samples is stored plainly. Decompressing it would cost
/// more than all else that is done to it.
constexpr std::size_t kLargestPlainImage = 32 << 10;

/// One per thread; it keeps its memory from image to image.
class TileEncoder {
 public:
  /// Whether tiles can hold such samples, so that a PNG or a TIFF can give them back.
  static bool can_hold(const Bands& bands);

  /// The tiles of the image that `decoder` has opened with all its bands. It holds a few rows of
  /// tiles at a time. Throws DataError if the result would have more than `most_bytes`.
  Bytes encode(Decoder& decoder, std::size_t most_bytes);

 private:
  struct FreeContext {
    void operator()(ZSTD_CCtx_s* context) const;
  };

  void append_tile(TilesHeader& header, const Planes& planes, const Rect& area, Bytes& out);
  /// Of `residuals_`.
  ByteSpan make_bitmaps();
  ByteSpan compress(ByteSpan residuals, int groups, bool with_matches, Bytes& memory);

  std::unique_ptr<ZSTD_CCtx_s, FreeContext> context_;
  Bytes residuals_;
  Bytes bitmaps_;
  Bytes literals_only_;
  Bytes with_matches_;
};

}  // namespace stoker
