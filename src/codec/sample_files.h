#pragma once

// Samples as files that other programs can open.

#include "codec/bands.h"

namespace stoker {

/// What an array [height, width] or [height, width, channels] holds. Three or four channels count
/// as RGB. Throws UsageError if it is no image.
Bands bands_of(const Array& samples);

/// `samples` holds these bands, which tiles could hold. The file is a PNG if that can say all.
Bytes write_png_or_tiff(const Array& samples, const Bands& bands, int orientation);

/// If the file holds coefficient tiles, this replaces them by the JPEG that they were made of.
void restore_jpeg(Bytes& file);
/// Does the same, and replaces lossless tiles by a PNG or a TIFF with the same samples.
void turn_tiles_into_file(Bytes& file);

}  // namespace stoker
