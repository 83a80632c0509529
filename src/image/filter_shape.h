#pragma once

#include <cstdint>

namespace stoker {

/// How a resize weighs the source's pixels. The shapes are Pillow's.
enum class FilterShape : std::uint8_t { Nearest, Bilinear, Bicubic, Lanczos };

/// How far the shape reaches from its centre, in pixels, before it widens with the shrinking.
constexpr double radius_of(FilterShape shape) {
  return shape == FilterShape::Lanczos ? 3 : shape == FilterShape::Bicubic ? 2 : 1;
}

/// The weight at this distance from the centre. Nearest has no weights.
double weight_of(FilterShape shape, double distance);

}  // namespace stoker
