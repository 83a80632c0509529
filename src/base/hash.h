#pragma once

#include <cstdint>

#include "stoker/array.h"

namespace stoker {

/// XXH3, 64 bits.
std::uint64_t hash(ByteSpan bytes, std::uint64_t seed = 0);

}  // namespace stoker
