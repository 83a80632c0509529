#pragma once

// The order of operations between a loader, a side stream and the consumer's stream. It names no
// LibTorch or CUDA type, so that tests can run it against a model of a GPU.

#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "stoker/loader.h"

namespace stoker {

/// `Gpu` provides:
///   Output, Event
///   on_side_stream(f)            returns f(), called with its device and side stream current
///   Output upload(Batch)         queues copies and kernels on the current stream
///   Event record()               marks the current stream's present end
///   wait_for(Event&)             makes the device's current stream wait, not the host
///   mark_in_use(Output&)         tells the allocator that the current stream uses this memory
template <class Gpu>
class HandOver {
 public:
  using Output = typename Gpu::Output;

  explicit HandOver(Gpu gpu) : gpu_(std::move(gpu)) {}

  /// The loop's next batch, ready on the caller's current stream. If the batch after it is already
  /// decoded, its upload starts now and overlaps with the caller's work. `Loop` is detail::Loop.
  template <class Loop>
  std::optional<Output> next(Loop& loop) {
    while (const std::shared_ptr<const Batch> batch = loop.due()) {
      Upload upload = take_or_start(batch);
      // Both are needed: the wait orders the data, and the mark stops the allocator from giving the
      // memory to a later upload while the caller's kernels are still queued.
      gpu_.wait_for(upload.done);
      gpu_.mark_in_use(upload.output);
      start_ahead(loop.following());
      if (loop.accept(*batch)) return std::move(upload.output);
    }
    return std::nullopt;
  }

 private:
  struct Upload {
    std::shared_ptr<const Batch> source;
    Output output;
    typename Gpu::Event done;
  };

  Upload start(const std::shared_ptr<const Batch>& batch) {
    return gpu_.on_side_stream([&] {
      Output output = gpu_.upload(*batch);
      return Upload{batch, std::move(output), gpu_.record()};
    });
  }

  Upload take_or_start(const std::shared_ptr<const Batch>& batch) {
    const std::lock_guard lock(mutex_);
    std::optional<Upload> ahead = std::exchange(ahead_, std::nullopt);
    return ahead && ahead->source == batch ? std::move(*ahead) : start(batch);
  }

  void start_ahead(const std::shared_ptr<const Batch>& batch) {
    const std::lock_guard lock(mutex_);
    try {
      if (batch) ahead_ = start(batch);
    } catch (const std::exception&) {
      ahead_.reset();  // the upload is tried again in that batch's turn, where its error belongs
    }
  }

  Gpu gpu_;
  std::mutex mutex_;
  std::optional<Upload> ahead_;
};

}  // namespace stoker
