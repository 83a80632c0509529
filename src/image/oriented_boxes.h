#pragma once

// The geometry of a box that is given by x and y of its four corners.

#include <array>
#include <span>

#include "image/matrix.h"

namespace stoker {

using Quad = std::span<const float, 8>;

inline Quad quad_at(std::span<const float> corners, std::size_t box) {
  return corners.subspan(8 * box).first<8>();
}

/// The upright box around it.
Corners bounds_of_quad(Quad quad);
/// The area of the part of it that lies within an upright box.
double area_within(Quad quad, const Corners& box);
/// The smallest rectangle around it, as steps::OrientedFormat::Cxcywha gives that.
std::array<float, 5> smallest_rectangle(Quad quad);

}  // namespace stoker
