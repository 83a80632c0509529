// The runtime's functions for devices, contexts and errors.

#include <cstring>
#include <utility>

#include "machine.h"

using stand_in::Machine;
using stand_in::this_thread;

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's

STAND_IN_API cudaError_t cudaGetDeviceCount(int* count) {
  *count = stand_in::kDevices;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaGetDevice(int* device) {
  *device = this_thread().device;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= stand_in::kDevices) return stand_in::fail(cudaErrorInvalidDevice);
  this_thread().device = device;
  Machine::get().use_context();  // as it has since CUDA 12
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {};
  std::strcpy(properties->name, "Stand-in");
  properties->major = 9;
  properties->totalGlobalMem = stand_in::kDeviceBytes;
  properties->multiProcessorCount = 128;
  properties->warpSize = 32;
  properties->maxThreadsPerBlock = 1024;
  properties->maxThreadsPerMultiProcessor = 2048;
  for (int& size : properties->maxGridSize) size = 65535;
  for (int& size : properties->maxThreadsDim) size = 1024;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaDeviceSynchronize() {
  Machine::get().use_context();
  Machine::get().synchronize(this_thread().device);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaGetLastError() {
  return std::exchange(this_thread().last_error, cudaSuccess);
}

STAND_IN_API cudaError_t cudaPeekAtLastError() { return this_thread().last_error; }

// PyTorch asks the driver for these two.

STAND_IN_API int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
  *flags = 0;
  *active = Machine::get().has_context(device) ? 1 : 0;
  return 0;
}

STAND_IN_API int cuCtxGetCurrent(void** context) {
  *context = Machine::get().has_context(this_thread().device) ? &Machine::get() : nullptr;
  return 0;
}

// NOLINTEND(readability-identifier-naming)
