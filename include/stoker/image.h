#pragma once

#include <cstdint>
#include <string_view>

#include "stoker/array.h"
#include "stoker/detail/unpacking.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The channels of a decoded image, and their order.
enum class Color : std::uint8_t { Rgb, Bgr, Gray };

struct DecodeOptions {
  Color color = Color::Rgb;
  /// If true, the image is turned upright as its EXIF orientation says.
  bool apply_exif = true;
  /// If true, a pipeline's resizes give Pillow's bytes, for more time. Otherwise a JPEG is
  /// resampled before its colours are converted, which shows at sharp edges between saturated
  /// colours.
  bool exact = false;
};

/// Decodes an image file of any supported format to uint8 [height, width, channels].
/// Throws DataError if it is damaged.
Array decode_image(ByteSpan file, const DecodeOptions& options = {});

/// These return an image file. `pixels` is uint8 [height, width, 3] in RGB, or [height, width, 1].
/// A JPEG's `quality` runs from 1 to 100.
Bytes encode_png(const Array& pixels);
Bytes encode_jpeg(const Array& pixels, int quality = 90);

/// Returns the usual extension for the file's content, such as ".png". It is empty if the content
/// is not an image of a supported format.
std::string_view image_extension(ByteSpan file);

}  // namespace stoker
#pragma GCC visibility pop
