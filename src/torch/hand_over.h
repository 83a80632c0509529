#pragma once

// The order of operations between a loader, a side stream and the consumer's stream. It names no
// LibTorch or CUDA type, so that tests can run it against a model of a GPU.

#include <exception>
#include <optional>
#include <utility>

#include "stoker/loader.h"

namespace stoker {

/// `Gpu` provides:
///   Output, Event
///   on_side_stream(f)            calls f with its device and side stream current
///   Output upload(Batch)         queues copies and kernels on the current stream
///   Event record()               marks the current stream's present end
///   wait_for(Event&)             makes the device's current stream wait, not the host
///   mark_in_use(Output&)         tells the allocator that the current stream uses this memory
template <class Gpu>
class HandOver {
 public:
  using Output = typename Gpu::Output;

  explicit HandOver(Gpu gpu) : gpu_(std::move(gpu)) {}

  /// The loader's next batch, ready on the caller's current stream. If the batch after it is
  /// already decoded, its upload starts now and overlaps with the caller's work.
  template <class Source>
  std::optional<Output> next(Source& loader) {
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
    if (!staged_) stage(loader);
    if (!staged_) return std::nullopt;
    Staged current = std::move(*staged_);
    staged_.reset();
    // Both are needed: the wait orders the data, and the mark stops the allocator from giving the
    // memory to a later upload while the caller's kernels are still queued.
    gpu_.wait_for(current.done);
    gpu_.mark_in_use(current.output);
    try {
      delivered_ = loader.checkpoint();
      if (loader.ready()) stage(loader);
    } catch (...) {
      error_ = std::current_exception();  // it belongs to the next batch
    }
    return std::move(current.output);
  }

  /// The loader's own would count the batch that was taken ahead.
  template <class Source>
  Checkpoint checkpoint(const Source& loader) const {
    return staged_ || error_ ? delivered_ : loader.checkpoint();
  }

  /// Forgets what was taken ahead, when the loader leaves its epoch.
  void discard() {
    staged_.reset();
    error_ = nullptr;
  }

 private:
  struct Staged {
    Output output;
    typename Gpu::Event done;
  };

  template <class Source>
  void stage(Source& loader) {
    std::optional<Batch> batch = loader.next();
    if (!batch) return;
    gpu_.on_side_stream([&] {
      Output output = gpu_.upload(std::move(*batch));
      staged_.emplace(Staged{std::move(output), gpu_.record()});
    });
  }

  Gpu gpu_;
  std::optional<Staged> staged_;
  std::exception_ptr error_;
  Checkpoint delivered_;
};

}  // namespace stoker
