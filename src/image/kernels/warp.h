#pragma once

#include "base/scratch.h"
#include "image/canvas.h"
#include "image/matrix.h"

namespace stoker {

/// Turns clockwise by `degrees` after shearing and scaling, about the origin, as torchvision does.
Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y);

/// Moves planar pixels by `matrix`, in place and without antialiasing.
void warp_pixels(const Canvas& canvas, const Matrix& matrix, bool bilinear,
                 const std::array<int, 3>& fill, Scratch<std::uint8_t>& scratch);

}  // namespace stoker
