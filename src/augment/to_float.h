#pragma once

#include "augment/affine.h"
#include "augment/canvas.h"
#include "stoker/array.h"
#include "stoker/pipeline.h"

namespace stoker {

/// The pipeline's normalisation, or scaling to [0, 1] without one.
Affine affine_of(const Pipeline& pipeline);

/// The dtype that a pipeline's images come in. Throws UsageError if they cannot be as `asked`.
DType output_dtype(const Pipeline& pipeline, std::optional<DType> asked);

/// Writes the canvas to `out` in the same layout, as Float32, Float16 or BFloat16.
void to_float(const Canvas& canvas, const Affine& affine, DType dtype, void* out);

}  // namespace stoker
