#pragma once

#include "stoker/array.h"

namespace stoker {

/// A picture of class numbers as int32 [height, width]: a palette's indices, unscaled grey levels,
/// or 0xRRGGBB where a pixel has a colour. Throws DataError.
Array decode_mask(ByteSpan file);

}  // namespace stoker
