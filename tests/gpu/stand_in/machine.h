#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <atomic>
#include <map>
#include <vector>

#include "stream.h"

/// Begins the definition of a function of the runtime.
#define STAND_IN_API extern "C" __attribute__((visibility("default")))

namespace stand_in {

constexpr int kDevices = 2;
constexpr std::size_t kDeviceBytes = std::size_t{16} << 30;

/// What the runtime keeps for each thread.
struct ThreadState {
  int device = 0;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  cudaError_t last_error = cudaSuccess;
};
ThreadState& this_thread();

/// Notes the error for cudaGetLastError(), and returns it.
cudaError_t fail(cudaError_t error);

/// The state that all threads share.
class Machine {
 public:
  /// It is never destroyed, since PyTorch calls the runtime from its static destructors.
  static Machine& get();

  /// Makes a context on the calling thread's device, if there is none.
  void use_context() { has_context_.at(this_thread().device) = true; }
  bool has_context(int device) const { return has_context_.at(device); }

  /// The null handle names the default stream of the calling thread's device.
  Stream& stream(cudaStream_t handle);
  cudaStream_t new_stream(int priority);
  void synchronize(int device);

  void* allocate(std::size_t bytes, cudaMemoryType type);
  void release(void* memory);
  cudaPointerAttributes attributes(const void* address);

  /// One stream at a time can be captured.
  void begin_capture(Stream& stream, cudaStreamCaptureMode mode);
  cudaError_t end_capture();
  bool is_capturing(const Stream& stream) const { return captured_ == &stream; }
  /// For the calls that a capture forbids. If it returns an error, the capture fails too.
  cudaError_t check_unsafe_call();
  /// Work for a stream that is being captured is dropped, since no graph is ever launched.
  void queue(cudaStream_t handle, std::function<void()> work);

 private:
  struct Block {
    std::size_t bytes;
    cudaMemoryType type;
    int device;
  };

  Machine();

  std::array<std::atomic<bool>, kDevices> has_context_{};
  std::atomic<const Stream*> captured_ = nullptr;
  std::atomic<bool> capture_is_global_ = false;
  std::atomic<bool> capture_failed_ = false;

  std::mutex mutex_;
  /// The devices' default streams come first.
  std::vector<Stream*> streams_;
  std::map<const char*, Block> blocks_;
};

}  // namespace stand_in
