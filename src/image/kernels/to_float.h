#pragma once

#include "image/canvas.h"
#include "image/scale_and_bias.h"
#include "stoker/array.h"

namespace stoker {

/// Writes the canvas to `out` in the same layout, as Float32, Float16 or BFloat16.
void to_float(const Canvas& canvas, const ScaleAndBias& scaling, DType dtype, void* out);

}  // namespace stoker
