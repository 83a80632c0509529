#include "stoker/placement.h"

#include "image/matrix.h"

namespace stoker {

std::array<double, 4> Placement::to_source(const std::array<double, 4>& box) const {
  const auto [a, b, c, d, e, f] = transform;
  return Matrix{a, b, c, d, e, f}.inverse().map(box);
}

}  // namespace stoker
