#pragma once

// Formats other than JPEG, decoded whole to uint8 [height, width, 1 or 3], grey or RGB, as stored.

#include "stoker/array.h"

namespace stoker {

/// 16-bit samples are scaled, or without `may_scale` refused.
Array decode_with_opencv(ByteSpan file, bool may_scale = true);

/// The first frame.
Array decode_gif(ByteSpan file);

/// Throws UsageError unless `pixels` has the form above.
void check_pixels(const Array& pixels);

}  // namespace stoker
