#pragma once

#include <algorithm>
#include <array>

namespace stoker {

/// x1, y1, x2, y2.
using Corners = std::array<double, 4>;

/// A map of continuous pixel coordinates: (x, y) goes to (a x + b y + c, d x + e y + f), divided by
/// the depth g x + h y + i. Only a perspective has a depth other than 1.
struct Matrix {
  double a = 1;
  double b = 0;
  double c = 0;
  double d = 0;
  double e = 1;
  double f = 0;
  double g = 0;
  double h = 0;
  double i = 1;

  static Matrix shift(double x, double y) { return {1, 0, x, 0, 1, y}; }
  static Matrix scale(double x, double y) { return {x, 0, 0, 0, y, 0}; }
  /// Flips a picture of this size.
  static Matrix mirror(bool vertically, double width, double height) {
    return vertically ? Matrix{1, 0, 0, 0, -1, height} : Matrix{-1, 0, width, 0, 1, 0};
  }

  /// Takes the corners of the unit square, clockwise from the origin, to these points.
  static Matrix of_unit_square(const std::array<std::array<double, 2>, 4>& to) {
    // The third corner is a sum of the others in homogeneous coordinates, whose weights are their
    // depths.
    const Matrix others{to[1][0], to[3][0], -to[0][0], to[1][1], to[3][1], -to[0][1], 1, 1, -1};
    const Matrix w = Matrix{0, 0, to[2][0], 0, 0, to[2][1]}.then(others.inverse());
    const double across = w.c / w.i;
    const double down = w.f / w.i;
    return {across * to[1][0] - to[0][0],
            down * to[3][0] - to[0][0],
            to[0][0],
            across * to[1][1] - to[0][1],
            down * to[3][1] - to[0][1],
            to[0][1],
            across - 1,
            down - 1,
            1};
  }

  bool is_affine() const { return g == 0 && h == 0 && i == 1; }
  /// Whether it only scales, mirrors and shifts.
  bool keeps_axes() const { return is_affine() && b == 0 && d == 0; }

  /// A point beyond the horizon has no positive depth.
  double depth(double x, double y) const { return g * x + h * y + i; }
  double least_depth(const Corners& box) const {
    return std::min(g * box[0], g * box[2]) + std::min(h * box[1], h * box[3]) + i;
  }

  std::array<double, 2> map(double x, double y) const {
    const double w = depth(x, y);
    return {(a * x + b * y + c) / w, (d * x + e * y + f) / w};
  }
  /// The box around the four mapped corners.
  Corners map(const Corners& box) const {
    const std::array all{map(box[0], box[1]), map(box[2], box[1]), map(box[0], box[3]),
                         map(box[2], box[3])};
    const auto [x1, x2] = std::minmax({all[0][0], all[1][0], all[2][0], all[3][0]});
    const auto [y1, y2] = std::minmax({all[0][1], all[1][1], all[2][1], all[3][1]});
    return {x1, y1, x2, y2};
  }

  /// This map and then `next`.
  Matrix then(const Matrix& next) const {
    const Matrix& n = next;
    return {n.a * a + n.b * d + n.c * g, n.a * b + n.b * e + n.c * h, n.a * c + n.b * f + n.c * i,
            n.d * a + n.e * d + n.f * g, n.d * b + n.e * e + n.f * h, n.d * c + n.e * f + n.f * i,
            n.g * a + n.h * d + n.i * g, n.g * b + n.h * e + n.i * h, n.g * c + n.h * f + n.i * i};
  }
  double determinant() const {
    return (a * e - b * d) * i + (b * f - c * e) * g + (c * d - a * f) * h;
  }
  Matrix inverse() const {
    const double k = 1 / determinant();
    if (is_affine()) return shift(-c, -f).then({e * k, -b * k, 0, -d * k, a * k, 0});
    return {(e * i - f * h) * k, (c * h - b * i) * k, (b * f - c * e) * k,
            (f * g - d * i) * k, (a * i - c * g) * k, (c * d - a * f) * k,
            (d * h - e * g) * k, (b * g - a * h) * k, (a * e - b * d) * k};
  }
  /// The same map with (x, y) in place of the origin.
  Matrix about(double x, double y) const { return shift(-x, -y).then(*this).then(shift(x, y)); }
  /// What it does to directions at this point.
  Matrix slope_at(double x, double y) const {
    const auto [u, v] = map(x, y);
    const double w = depth(x, y);
    return {(a - u * g) / w, (b - u * h) / w, 0, (d - v * g) / w, (e - v * h) / w, 0};
  }
};

}  // namespace stoker
