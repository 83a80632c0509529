#pragma once

#include "codec/planes.h"
#include "image/canvas.h"
#include "image/plan.h"

namespace stoker {

/// The region that copy_pixels() needs: the plan's, and the chroma samples around it.
Rect region_to_copy(const GeometryPlan& plan, const Sampling& sampling);

/// Carries out a plan that only crops and flips. Upsampling and colour conversion round exactly as
/// libjpeg's do.
void copy_pixels(const Planes& planes, const GeometryPlan& plan, const Canvas& canvas,
                 Scratch<std::uint16_t>& scratch);

}  // namespace stoker
