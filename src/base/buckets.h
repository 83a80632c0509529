#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>

#include "stoker/size.h"

namespace stoker {

/// The number of the size whose aspect ratio is nearest, in log ratio, to that of an image. Of two
/// that are equally near, it is the first. Of several with one ratio, it is the largest that needs
/// no enlarging, or else the smallest. There must be a size, and all must have positive sides.
inline std::size_t nearest_bucket(std::span<const Size> sizes, int width, int height) {
  std::size_t nearest = 0;
  double least_stretch = std::numeric_limits<double>::infinity();
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    const double across = static_cast<double>(std::max(width, 1)) * sizes[number].height;
    const double down = static_cast<double>(std::max(height, 1)) * sizes[number].width;
    // This ranks as the logarithm does, and unlike that it is the same on every platform.
    const double stretch = std::max(across, down) / std::min(across, down);
    const Size& size = sizes[number];
    const Size& best = sizes[nearest];
    const bool has_same_ratio = 1.0 * size.width * best.height == 1.0 * size.height * best.width;
    const auto fits = [&](const Size& one) { return one.width <= width && one.height <= height; };
    const bool suits_better = size.width > best.width ? fits(size) : !fits(best);
    if (stretch >= least_stretch && !(has_same_ratio && suits_better)) continue;
    least_stretch = stretch;
    nearest = number;
  }
  return nearest;
}

}  // namespace stoker
