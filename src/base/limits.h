#pragma once

#include <cstdint>

namespace stoker {

/// No image or mask may have more pixels than this.
constexpr std::int64_t kMaxPixels = std::int64_t{1} << 30;

}  // namespace stoker
