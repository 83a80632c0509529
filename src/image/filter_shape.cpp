#include "image/filter_shape.h"

#include <cmath>
#include <numbers>

namespace stoker {
namespace {

double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

}  // namespace

double weight_of(FilterShape shape, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(shape)) return 0;
  if (shape == FilterShape::Lanczos) return sinc(x) * sinc(x / 3);
  if (shape != FilterShape::Bicubic) return 1 - x;
  // This is Keys' cubic with a = -0.5.
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

}  // namespace stoker
