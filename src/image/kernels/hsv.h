#pragma once

#include "image/canvas.h"

namespace stoker {

/// Turns the hue of a planar canvas by up to half a turn, scales its saturation and its value, and
/// rounds to the nearest.
void adjust_hsv(const Canvas& canvas, double turns, double saturation, double value);

}  // namespace stoker
