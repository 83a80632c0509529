#pragma once

#include "stoker/batch.h"

namespace stoker {

/// An allocator that keeps up to `spare` large blocks for reuse. Several have at most
/// `most_bytes` together.
Allocator recycling_allocator(std::size_t spare, std::size_t most_bytes = SIZE_MAX);

/// A tensor in row-major order, not initialised.
Tensor allocate_tensor(const Allocator& allocator, DType dtype, Shape shape);

}  // namespace stoker
