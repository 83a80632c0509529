#pragma once

#include "base/scratch.h"
#include "image/canvas.h"
#include "image/filter_shape.h"
#include "image/matrix.h"

namespace stoker {

/// Turns clockwise by `degrees` after shearing and scaling, about the origin, as torchvision does.
Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y);

/// Moves planar pixels by `matrix`, in place and without antialiasing. The shape is not Lanczos.
void warp_pixels(const Canvas& canvas, const Matrix& matrix, FilterShape shape,
                 const std::array<int, 3>& fill, Scratch<std::uint8_t>& scratch);

}  // namespace stoker
