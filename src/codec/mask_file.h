#pragma once

#include "stoker/array.h"

namespace stoker {

struct MaskPicture {
  /// This is int32 [height, width]: a palette's indices, unscaled grey levels, or 0xRRGGBB.
  Array numbers;
  bool has_color = false;
  /// The file's alpha varies, though its other samples are the same everywhere.
  bool is_only_in_alpha = false;
};

/// Reads a picture of class numbers. An RGB file that shows only greys gives their levels, unless
/// it is `among_colors`. Throws DataError.
MaskPicture decode_mask(ByteSpan file, bool among_colors = false);

}  // namespace stoker
