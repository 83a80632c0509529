#pragma once

#include "augment/canvas.h"
#include "augment/matrix.h"
#include "base/scratch.h"
#include "stoker/steps.h"

namespace stoker {

/// Turns clockwise by `degrees` after shearing and scaling, about the origin, as torchvision does.
Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y);

/// Moves planar pixels by `matrix`, in place and without antialiasing.
void warp_pixels(const Canvas& canvas, const Matrix& matrix, steps::Interpolation interpolation,
                 const steps::Fill& fill, Scratch<std::uint8_t>& scratch);

}  // namespace stoker
