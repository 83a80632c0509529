// The runtime's functions for streams, events and graph captures.

#include <chrono>
#include <future>

#include "controls.h"
#include "machine.h"

using stand_in::Machine;

namespace {

using Time = std::chrono::steady_clock::time_point;

/// The time at which its stream reached it. It has no state until it is recorded.
using Event = std::shared_future<Time>;

Event& event_of(cudaEvent_t handle) { return *reinterpret_cast<Event*>(handle); }

bool is_reached(const Event& event) {
  return !event.valid() || event.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

void stand_in_queue(void* stream, const std::function<void()>& work) {
  Machine::get().queue(static_cast<cudaStream_t>(stream), work);
}

// NOLINTBEGIN(readability-identifier-naming): the names are CUDA's

STAND_IN_API cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                                      int priority) {
  *stream = Machine::get().new_stream(priority);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  *priority = Machine::get().stream(stream).priority();
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return Machine::get().stream(stream).idle() ? cudaSuccess : cudaErrorNotReady;
}

STAND_IN_API cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = Machine::get().check_unsafe_call()) return error;
  Machine::get().stream(stream).synchronize();
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                             unsigned /*flags*/) {
  if (event_of(event).valid())
    Machine::get().queue(stream, [awaited = event_of(event)] { awaited.wait(); });
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  Machine::get().use_context();
  *event = reinterpret_cast<cudaEvent_t>(new Event);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete &event_of(event);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto reached = std::make_shared<std::promise<Time>>();
  event_of(event) = reached->get_future();
  Machine::get().stream(stream).when_done([reached] { reached->set_value(Time::clock::now()); });
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                                  unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

STAND_IN_API cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (const cudaError_t error = Machine::get().check_unsafe_call()) return error;
  return is_reached(event_of(event)) ? cudaSuccess : cudaErrorNotReady;
}

STAND_IN_API cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (const cudaError_t error = Machine::get().check_unsafe_call()) return error;
  if (event_of(event).valid()) event_of(event).wait();
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!is_reached(event_of(start)) || !is_reached(event_of(end))) return cudaErrorNotReady;
  using Milliseconds = std::chrono::duration<float, std::milli>;
  *ms = Milliseconds(event_of(end).get() - event_of(start).get()).count();
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, stand_in::this_thread().capture_mode);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  Machine::get().begin_capture(Machine::get().stream(stream), mode);
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = reinterpret_cast<cudaGraph_t>(stream);  // any handle that is not null
  return Machine::get().end_capture();
}

STAND_IN_API cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                               cudaStreamCaptureStatus* status) {
  const bool capturing = Machine::get().is_capturing(Machine::get().stream(stream));
  *status = capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                                  cudaStreamCaptureStatus* status,
                                                  unsigned long long* id, cudaGraph_t* /*graph*/,
                                                  const cudaGraphNode_t** /*dependencies*/,
                                                  const cudaGraphEdgeData** /*edges*/,
                                                  std::size_t* /*count*/) {
  if (id != nullptr) *id = 1;
  return cudaStreamIsCapturing(stream, status);
}

STAND_IN_API cudaError_t cudaGraphGetNodes(cudaGraph_t /*graph*/, cudaGraphNode_t* /*nodes*/,
                                           std::size_t* count) {
  *count = 1;  // PyTorch warns of an empty graph
  return cudaSuccess;
}

STAND_IN_API cudaError_t cudaGraphDestroy(cudaGraph_t /*graph*/) { return cudaSuccess; }

// NOLINTEND(readability-identifier-naming)
