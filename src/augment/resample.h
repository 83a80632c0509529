#pragma once

#include <array>

#include "augment/canvas.h"
#include "augment/taps.h"
#include "codec/planes.h"

namespace stoker {

/// The filters for the first plane, and for the other two.
struct Filters {
  std::array<const Taps*, 2> x;
  std::array<const Taps*, 2> y;
};

/// Resamples the planes, then converts their colour, a strip of rows at a time. Values keep eight
/// fractional bits until the last step.
void resample(const Planes& planes, const Filters& filters, const Canvas& canvas,
              Scratch<std::uint16_t>& scratch);

}  // namespace stoker
