#pragma once

#include "sources/source.h"

namespace stoker {

/// Throws DataError if the source is in a well-known format that Stoker does not read. The message
/// names the format and the way round.
void refuse_other_formats(const PackRequest& request);

}  // namespace stoker
