// The runtime's functions for allocating and copying.

#include <cstring>

#include "controls.h"
#include "machine.h"

using stand_in::Machine;

namespace {

std::atomic<std::int64_t> pageable_uploads = 0;

cudaError_t allocate(void** memory, std::size_t bytes, cudaMemoryType type) {
  if (const cudaError_t error = Machine::get().check_unsafe_call()) return error;
  *memory = Machine::get().allocate(bytes, type);
  return *memory != nullptr ? cudaSuccess : stand_in::fail(cudaErrorMemoryAllocation);
}

cudaError_t release(void* memory) {
  if (const cudaError_t error = Machine::get().check_unsafe_call()) return error;
  Machine::get().release(memory);
  return cudaSuccess;
}

bool is_pageable(const void* address) {
  return Machine::get().attributes(address).type == cudaMemoryTypeUnregistered;
}

}  // namespace

std::int64_t stand_in_pageable_uploads() { return pageable_uploads; }

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's

STAND_IN_API cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return allocate(memory, bytes, cudaMemoryTypeDevice);
}

STAND_IN_API cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocate(memory, bytes, cudaMemoryTypeHost);
}

STAND_IN_API cudaError_t cudaFree(void* memory) { return release(memory); }

STAND_IN_API cudaError_t cudaFreeHost(void* memory) { return release(memory); }

STAND_IN_API cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  Machine::get().use_context();
  *free = *total = stand_in::kDeviceBytes;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes,
                                                  const void* address) {
  *attributes = Machine::get().attributes(address);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes,
                                         cudaMemcpyKind /*kind*/, cudaStream_t stream) {
  Machine::get().queue(stream, [=] { std::memcpy(to, from, bytes); });
  if (is_pageable(from)) ++pageable_uploads;
  if (is_pageable(from) || is_pageable(to)) Machine::get().stream(stream).synchronize();
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes,
                                         cudaStream_t stream) {
  Machine::get().queue(stream, [=] { std::memset(to, value, bytes); });
  return cudaSuccess;
}

// NOLINTEND(readability-identifier-naming)
