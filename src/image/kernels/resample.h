#pragma once

#include "codec/planes.h"
#include "image/canvas.h"
#include "image/filters.h"

namespace stoker {

/// Resamples the planes, then converts their colour, a strip of rows at a time. Values keep eight
/// fractional bits until the last step.
void resample(const Planes& planes, const Filters& filters, const Canvas& canvas,
              Scratch<std::uint16_t>& scratch);

}  // namespace stoker
