#pragma once

#include "stoker/array.h"

namespace stoker {

/// About how many times as long a file of this format takes to load as the same pixels do as tiles,
/// or as a baseline JPEG. It is 1 if there is no faster form.
double slowdown_of(ByteSpan file);

}  // namespace stoker
