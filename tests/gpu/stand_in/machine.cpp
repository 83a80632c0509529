#include "machine.h"

#include <sys/mman.h>

namespace stand_in {

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

cudaError_t fail(cudaError_t error) { return this_thread().last_error = error; }

Machine& Machine::get() {
  static auto* const machine = new Machine;
  return *machine;
}

Machine::Machine() {
  for (int device = 0; device < kDevices; ++device) streams_.push_back(new Stream(device));
}

Stream& Machine::stream(cudaStream_t handle) {
  if (handle != nullptr) return *reinterpret_cast<Stream*>(handle);
  use_context();
  const std::lock_guard lock(mutex_);
  return *streams_.at(this_thread().device);
}

cudaStream_t Machine::new_stream(int priority) {
  use_context();
  const std::lock_guard lock(mutex_);
  streams_.push_back(new Stream(this_thread().device, priority));
  return reinterpret_cast<cudaStream_t>(streams_.back());
}

void Machine::synchronize(int device) {
  std::unique_lock lock(mutex_);
  const std::vector<Stream*> streams = streams_;
  lock.unlock();
  for (Stream* stream : streams) {
    if (stream->device() == device) stream->synchronize();
  }
}

void* Machine::allocate(std::size_t bytes, cudaMemoryType type) {
  use_context();
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  const std::lock_guard lock(mutex_);
  blocks_[static_cast<char*>(memory)] = {bytes, type, this_thread().device};
  return memory;
}

void Machine::release(void* memory) {
  std::unique_lock lock(mutex_);
  const auto block = blocks_.extract(static_cast<char*>(memory));
  lock.unlock();
  if (block.empty()) return;
  synchronize(block.mapped().device);
  munmap(memory, block.mapped().bytes);
}

cudaPointerAttributes Machine::attributes(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  cudaPointerAttributes found{};
  const std::lock_guard lock(mutex_);
  const auto after = blocks_.upper_bound(byte);
  if (after == blocks_.begin()) return found;
  const auto& [start, block] = *std::prev(after);
  if (byte < start + block.bytes) {
    found.type = block.type;
    found.device = block.device;
  }
  return found;
}

void Machine::begin_capture(Stream& stream, cudaStreamCaptureMode mode) {
  capture_failed_ = false;
  captured_ = &stream;
  capture_is_global_ = mode == cudaStreamCaptureModeGlobal;
}

cudaError_t Machine::end_capture() {
  capture_is_global_ = false;
  captured_ = nullptr;
  return capture_failed_ ? fail(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}

cudaError_t Machine::check_unsafe_call() {
  if (!capture_is_global_ || this_thread().capture_mode != cudaStreamCaptureModeGlobal)
    return cudaSuccess;
  capture_failed_ = true;
  return fail(cudaErrorStreamCaptureUnsupported);
}

void Machine::queue(cudaStream_t handle, std::function<void()> work) {
  Stream& target = stream(handle);
  if (!is_capturing(target)) target.queue(std::move(work));
}

}  // namespace stand_in
