#pragma once

#include "codec/raster/raster.h"

namespace stoker {

/// Reads a PNG of any kind: all of it, unless the region is empty.
void read_with_libpng(ByteSpan file, const Rect& region, Raster& raster);

}  // namespace stoker
