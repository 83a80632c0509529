#pragma once

#include <algorithm>
#include <array>

namespace stoker {

/// x1, y1, x2, y2.
using Corners = std::array<double, 4>;

/// An scaling map of continuous pixel coordinates: (x, y) to (a x + b y + c, d x + e y + f).
struct Matrix {
  double a = 1;
  double b = 0;
  double c = 0;
  double d = 0;
  double e = 1;
  double f = 0;

  static Matrix shift(double x, double y) { return {1, 0, x, 0, 1, y}; }
  static Matrix scale(double x, double y) { return {x, 0, 0, 0, y, 0}; }

  std::array<double, 2> map(double x, double y) const {
    return {a * x + b * y + c, d * x + e * y + f};
  }
  /// The box around the four mapped corners.
  Corners map(const Corners& box) const {
    const auto span = [&](double by_x, double by_y, double offset) {
      const auto [x_low, x_high] = std::minmax({by_x * box[0], by_x * box[2]});
      const auto [y_low, y_high] = std::minmax({by_y * box[1], by_y * box[3]});
      return std::array{x_low + y_low + offset, x_high + y_high + offset};
    };
    const auto x = span(a, b, c);
    const auto y = span(d, e, f);
    return {x[0], y[0], x[1], y[1]};
  }

  /// This map and then `next`.
  Matrix then(const Matrix& next) const {
    const auto [x, y] = next.map(c, f);
    return {next.a * a + next.b * d, next.a * b + next.b * e, x,
            next.d * a + next.e * d, next.d * b + next.e * e, y};
  }
  double determinant() const { return a * e - b * d; }
  Matrix inverse() const {
    const double k = 1 / determinant();
    return shift(-c, -f).then({e * k, -b * k, 0, -d * k, a * k, 0});
  }
  /// The same map with (x, y) in place of the origin.
  Matrix about(double x, double y) const { return shift(-x, -y).then(*this).then(shift(x, y)); }
};

}  // namespace stoker
