#pragma once

#include <span>

#include "stoker/record.h"

namespace stoker {

/// Gives a record the masks of its boxes and its segmentation, from a picture of COCO's panoptic
/// form. `ids` has each box's colour there. Throws DataError.
void add_panoptic_masks(ByteSpan file, std::span<const std::int64_t> ids, Record& record);

}  // namespace stoker
