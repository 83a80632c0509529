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
  if (is_triangle(shape)) return 1 - x;
  const double a = is_aliased(shape) ? -0.75 : -0.5;  // of Keys' cubic
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4);
}

}  // namespace stoker
