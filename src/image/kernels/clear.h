#pragma once

#include <cstdint>

namespace stoker {

/// Zeroes memory that is not needed again soon, without bringing it into the caches.
void clear_past_caches(std::uint8_t* begin, std::uint8_t* end);

}  // namespace stoker
