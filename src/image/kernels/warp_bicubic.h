#pragma once

#include "image/canvas.h"
#include "image/matrix.h"

namespace stoker {

/// Warps planar pixels in place as Pillow does: with the cubic for a = -1, and with a hard outline.
/// `back` maps the output onto the source.
void warp_bicubic(const Canvas& canvas, const Matrix& back, const std::array<int, 3>& fill,
                  Scratch<std::uint8_t>& scratch);

}  // namespace stoker
