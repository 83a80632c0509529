#pragma once

#include <vector>

#include "image/canvas.h"
#include "stoker/random.h"
#include "stoker/record.h"
#include "stoker/size.h"

namespace stoker {

/// A smooth random field, which says for each pixel how far away its source lies.
class Displacement {
 public:
  /// As steps::Elastic.
  Displacement(Size size, double alpha, double sigma, Random& random);

  /// Both canvases are planar and alike. They may have another scale than the field.
  void move(const Canvas& from, bool nearest, const RgbColor& fill, const Canvas& to) const;
  /// Moves its boxes, points and masks. A segmentation gets `fill` where it has no source.
  void move(Record& record, std::uint32_t fill) const;

 private:
  /// The shift at the pixel that is nearest to this point.
  std::array<float, 2> at(double x, double y) const;
  /// Where the content of this point goes.
  std::array<float, 2> moved(double x, double y) const;
  Mask moved(const Mask& mask, std::uint32_t fill) const;

  Size size_;
  std::vector<float> across_;
  std::vector<float> down_;
};

}  // namespace stoker
