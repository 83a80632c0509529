#pragma once

#include "stoker/batch.h"

namespace stoker {

/// An allocator that keeps up to `spare` large blocks for reuse: fresh memory costs a page fault
/// per 4 KiB. Its blocks may outlive it.
Allocator recycling_allocator(std::size_t spare);

/// A tensor in row-major order, not initialised.
Tensor allocate_tensor(const Allocator& allocator, DType dtype, Shape shape);

}  // namespace stoker
