#pragma once

#include "codec/bands.h"

namespace stoker {

/// `samples` is [height, width, ...] and holds these bands, whose white is 2 to some power, less 1.
Bytes write_tiff(const Array& samples, const Bands& bands, int orientation, bool compressed);

}  // namespace stoker
