#pragma once

// Masks under geometry. All of it is nearest-neighbour. `fill` is the value of a semantic mask
// where there is no image; a binary mask has 0 there.

#include <span>

#include "image/plan.h"
#include "record/mask.h"

namespace stoker {

/// Works on the runs, without a picture in between.
Mask resampled(const Mask& mask, const GeometryPlan& plan, std::uint32_t fill);
/// `matrix` maps the mask onto one of the given size.
Mask warped(const Mask& mask, const Matrix& matrix, int width, int height, std::uint32_t fill);
/// `top` within `area`, and `bottom` elsewhere.
Mask overlaid(const Mask& bottom, const Mask& top, const Rect& area);

/// Writes the runs that are not `background` into rows of `stride` values.
template <class T>
void paint_mask(const Mask& mask, T background, T* out, std::ptrdiff_t stride) {
  std::int64_t at = 0;
  for (std::size_t run = 0; run < mask.runs.size(); at += mask.runs[run++]) {
    const auto value = static_cast<T>(mask.values.empty() ? run % 2 : mask.values[run]);
    if (value == background) continue;
    std::int64_t x = at / mask.height;
    std::int64_t y = at % mask.height;
    for (std::uint32_t left = mask.runs[run]; left > 0; --left) {
      out[y * stride + x] = value;
      if (++y == mask.height) y = 0, ++x;
    }
  }
}

}  // namespace stoker
