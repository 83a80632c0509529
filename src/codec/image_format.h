#pragma once

#include <cstdint>
#include <string_view>

#include "stoker/array.h"

namespace stoker {

enum class ImageFormat : std::uint8_t {
  Unknown,
  Jpeg,
  Png,
  Gif,
  WebP,
  Tiff,
  Bmp,
  Pnm,
  Jpeg2000,
  Avif,
  /// These two are Stoker's own, and exist only inside a dataset: lossless tiles, and a JPEG as
  /// coefficient tiles.
  Tiles,
  Coefficients,
  /// HEIC or JPEG XL: recognised so that they are refused by name.
  Unsupported,
};

/// This many bytes are enough for identify().
constexpr std::size_t kMagicBytes = 32;

ImageFormat identify(ByteSpan file);

/// Whether it is a WebP that is lossy or animated.
bool is_lossy_webp(ByteSpan file);
/// The same or an AVIF. As tiles, it would be many times as large.
inline bool is_lossy_raster(ByteSpan file) {
  return identify(file) == ImageFormat::Avif || is_lossy_webp(file);
}

/// Whether a file's name ends as an image's does, in any case.
bool has_image_extension(std::string_view name);

/// The orientation, 1 to 8, in an EXIF block; 1 where it has none that is valid.
int exif_orientation(ByteSpan exif);
/// The same for the EXIF chunk of a PNG or WebP file.
int chunk_orientation(ByteSpan file);

}  // namespace stoker
