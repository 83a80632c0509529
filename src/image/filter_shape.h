#pragma once

#include <algorithm>
#include <cstdint>

namespace stoker {

/// How a resize weighs the source's pixels. The first four are Pillow's, and the others OpenCV's.
enum class FilterShape : std::uint8_t {
  Nearest,
  Bilinear,
  Bicubic,
  Lanczos,
  BilinearAliased,
  BicubicAliased,
};

constexpr bool is_aliased(FilterShape shape) { return shape >= FilterShape::BilinearAliased; }
constexpr bool is_triangle(FilterShape shape) {
  return shape == FilterShape::Bilinear || shape == FilterShape::BilinearAliased;
}

/// How far the shape reaches from its centre, in pixels, before it widens with the shrinking.
constexpr double radius_of(FilterShape shape) {
  if (shape == FilterShape::Nearest || is_triangle(shape)) return 1;
  return shape == FilterShape::Lanczos ? 3 : 2;
}

/// How many times it widens where an output pixel spans `step` source pixels.
constexpr double stretch_of(FilterShape shape, double step) {
  return is_aliased(shape) ? 1 : std::max(step, 1.0);
}

/// The weight at this distance from the centre. Nearest has no weights.
double weight_of(FilterShape shape, double distance);

}  // namespace stoker
