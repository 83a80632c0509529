#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "stoker/record.h"

namespace stoker {

using Box = std::array<double, 4>;

enum class BoxForm : std::uint8_t { Corners, CornerAndSize, CenterAndSize };

inline Box to_corners(Box box, BoxForm form) {
  if (form == BoxForm::Corners) return box;
  for (std::size_t i = 0; i < 2; ++i) {
    if (form == BoxForm::CenterAndSize) box[i] -= box[i + 2] / 2;
    box[i + 2] += box[i];
  }
  return box;
}

/// The box around at least one point, given as x, y, x, y, ...
inline Box bounds_of(std::span<const double> points) {
  Box box{points[0], points[1], points[0], points[1]};
  for (std::size_t i = 0; i < points.size(); ++i) {
    box[i % 2] = std::min(box[i % 2], points[i]);
    box[i % 2 + 2] = std::max(box[i % 2 + 2], points[i]);
  }
  return box;
}

/// The value of the boxes field. Coordinates are multiplied by the width and height given.
inline Array to_array(std::span<const Box> boxes, double width = 1, double height = 1) {
  Array array(DType::Float32, {std::ssize(boxes), 4});
  const auto edges = array.values<float>();
  for (std::size_t i = 0; i < edges.size(); ++i) {
    edges[i] = static_cast<float>(boxes[i / 4][i % 4] * (i % 2 == 0 ? width : height));
  }
  return array;
}

/// Appends a keypoint, or 0, 0, 0 for one whose visibility is not positive.
inline void add_keypoint(std::vector<float>& points, double x, double y, double visibility) {
  for (const double value : {x, y, visibility})
    points.push_back(visibility > 0 ? static_cast<float>(value) : 0);
}

}  // namespace stoker
