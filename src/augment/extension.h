#pragma once

#include <vector>

#include "image/canvas.h"
#include "stoker/steps.h"

namespace stoker {

/// A rectangle of an image that goes on beyond its edges, with its outermost pixels or mirrored.
class Extension {
 public:
  /// The mode is not Constant.
  Extension(int width, int height, const Rect& area, steps::PaddingMode mode);

  /// Both are planar, and `canvas` has the rectangle's size.
  void draw(const Canvas& image, const Canvas& canvas) const;
  Mask of(const Mask& mask) const;

 private:
  /// The image's column and row for each of the rectangle's.
  std::vector<int> columns_;
  std::vector<int> rows_;
};

}  // namespace stoker
