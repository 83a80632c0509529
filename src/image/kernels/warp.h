#pragma once

#include "base/scratch.h"
#include "image/canvas.h"
#include "image/filter_shape.h"
#include "image/matrix.h"

namespace stoker {

/// Turns clockwise by `degrees` after shearing and scaling, about the origin, as torchvision does.
Matrix turn_scale_shear(double degrees, double scale, double shear_x, double shear_y);

/// Moves planar pixels by `matrix` onto the planar canvas `to`, without antialiasing. The shape is
/// not Lanczos.
void warp_pixels(const Canvas& from, const Matrix& matrix, FilterShape shape, const RgbColor& fill,
                 const Canvas& to, Scratch<std::uint8_t>& scratch);

}  // namespace stoker
