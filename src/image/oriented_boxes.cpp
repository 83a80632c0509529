#include "image/oriented_boxes.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace stoker {
namespace {

using Point = std::array<double, 2>;

/// Each of the four cuts at most doubles the corners.
struct Polygon {
  std::array<Point, 64> points;
  std::size_t size = 0;
};

/// The part of the polygon whose coordinate, less `edge`, has this sign.
void cut(const Polygon& from, std::size_t axis, double edge, double sign, Polygon& to) {
  to.size = 0;
  for (std::size_t i = 0; i < from.size; ++i) {
    const Point& a = from.points[i];
    const Point& b = from.points[(i + 1) % from.size];
    const bool is_inside = sign * (a[axis] - edge) >= 0;
    if (is_inside) to.points[to.size++] = a;
    if (is_inside == (sign * (b[axis] - edge) >= 0)) continue;
    const double share = (edge - a[axis]) / (b[axis] - a[axis]);
    to.points[to.size++] = {std::lerp(a[0], b[0], share), std::lerp(a[1], b[1], share)};
  }
}

}  // namespace

Corners bounds_of_quad(Quad quad) {
  const auto [left, right] = std::minmax({quad[0], quad[2], quad[4], quad[6]});
  const auto [top, bottom] = std::minmax({quad[1], quad[3], quad[5], quad[7]});
  return {left, top, right, bottom};
}

double area_within(Quad quad, const Corners& box) {
  Polygon part;
  Polygon other;
  for (; part.size < 4; ++part.size)
    part.points[part.size] = {quad[2 * part.size], quad[2 * part.size + 1]};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    cut(part, axis, box[axis], 1, other);
    cut(other, axis, box[axis + 2], -1, part);
  }
  double twice = 0;
  for (std::size_t i = 0; i < part.size; ++i) {
    const Point& next = part.points[(i + 1) % part.size];
    twice += part.points[i][0] * next[1] - part.points[i][1] * next[0];
  }
  return std::abs(twice) / 2;
}

// One of its sides lies along a line through two of the corners.
std::array<float, 5> smallest_rectangle(Quad quad) {
  constexpr double kPi = std::numbers::pi;
  std::array<double, 5> best{};
  for (std::size_t pair = 0; pair < 6; ++pair) {
    const std::size_t from = 2 * (pair % 4);
    const std::size_t to = (from + (pair < 4 ? 2 : 4)) % 8;
    const double x = quad[to] - quad[from];
    const double y = quad[to + 1] - quad[from + 1];
    const double length = std::sqrt(x * x + y * y);
    const double cos = length > 0 ? x / length : 1;
    const double sin = length > 0 ? y / length : 0;
    Corners turned{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    for (std::size_t i = 0; i < 8; i += 2) {
      const double along = quad[i] * cos + quad[i + 1] * sin;
      const double across = quad[i + 1] * cos - quad[i] * sin;
      turned = {std::min(turned[0], along), std::min(turned[1], across), std::max(turned[2], along),
                std::max(turned[3], across)};
    }
    const double width = turned[2] - turned[0];
    const double height = turned[3] - turned[1];
    if (pair > 0 && width * height >= best[2] * best[3]) continue;
    const double along = (turned[0] + turned[2]) / 2;
    const double across = (turned[1] + turned[3]) / 2;
    best = {along * cos - across * sin, along * sin + across * cos, std::max(width, height),
            std::min(width, height), std::atan2(sin, cos) + (width < height ? kPi / 2 : 0)};
  }
  best[4] -= kPi * std::floor(best[4] / kPi + 0.5);
  std::array<float, 5> values{};
  std::ranges::transform(best, values.begin(),
                         [](double value) { return static_cast<float>(value); });
  return values;
}

}  // namespace stoker
