#pragma once

#include "image/canvas.h"
#include "image/matrix.h"

namespace stoker {

/// Warps planar pixels as Pillow does: with the cubic for a = -1, and with a hard outline.
/// `back` maps the output onto the source.
void warp_bicubic(const Canvas& from, const Matrix& back, const RgbColor& fill, const Canvas& to,
                  Scratch<std::uint8_t>& scratch);

}  // namespace stoker
