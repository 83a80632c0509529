#pragma once

// Finds room for the names of boxes, so that no name hides a small object or another name.

#include <optional>
#include <span>
#include <vector>

#include "base/rect.h"
#include "drawing/drawing.h"

namespace stoker::drawing {

/// Returns the top left corner for each box's name, or nothing where there is no room. `names`
/// holds their widths and heights, and `picture` those of the picture.
std::vector<std::optional<Point>> place_names(std::span<const Rect> boxes,
                                              std::span<const Point> names, Point picture);

}  // namespace stoker::drawing
