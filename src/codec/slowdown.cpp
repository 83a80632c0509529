#include "codec/slowdown.h"

#include "codec/image_format.h"
#include "codec/jpeg/header.h"

namespace stoker {

// These are rounded from `benchmarks/formats.py`, for imagenet-train on photos. Those for
// progressive JPEG and for GIF are estimates.
double slowdown_of(ByteSpan file) {
  switch (identify(file)) {
    case ImageFormat::Jpeg: {
      const JpegHeader header = parse_jpeg_header(file);
      return !header.baseline && header.model != ColorModel::Rgb ? 8 : 1;
    }
    case ImageFormat::Png: return 5;
    case ImageFormat::Gif:
    case ImageFormat::Tiff: return 6;
    case ImageFormat::WebP: return is_lossy_webp(file) ? 1 : 12;
    case ImageFormat::Jpeg2000: return 170;
    default: return 1;
  }
}

}  // namespace stoker
