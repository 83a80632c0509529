#pragma once

#include "codec/raster/raster.h"

namespace stoker {

/// Reads a PNG of any kind: all of it, unless the region is empty.
void read_with_libpng(ByteSpan file, const Rect& region, Raster& raster);

/// `samples` is uint8 or uint16 [height, width, ...], in 1 to 4 channels.
Bytes write_png(const Array& samples, int channels);

}  // namespace stoker
