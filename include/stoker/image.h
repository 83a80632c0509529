#pragma once

#include <cstdint>
#include <string_view>

#include "stoker/array.h"

#pragma GCC visibility push(default)
namespace stoker {

enum class Color : std::uint8_t { Rgb, Bgr, Gray };

struct DecodeOptions {
  Color color = Color::Rgb;
  /// Turn the image upright as its EXIF orientation says.
  bool apply_exif = true;
};

/// Decodes an image file of any supported format to uint8 [height, width, channels].
/// Throws DataError if it is damaged.
Array decode_image(ByteSpan file, const DecodeOptions& options = {});

/// `pixels` is uint8 [height, width, 3] in RGB, or [height, width, 1].
Bytes encode_png(const Array& pixels);
Bytes encode_jpeg(const Array& pixels, int quality = 90);

/// The usual extension for the file's content, such as ".png". Empty if it is not an image.
std::string_view image_extension(ByteSpan file);

}  // namespace stoker
#pragma GCC visibility pop
