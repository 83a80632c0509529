#pragma once

// The way from a loader's pinned batches to the caller's stream.
//
// A batch is copied and normalised on a side stream, one step early if it is ready by then. When
// the caller takes it, the caller's stream waits for that work and is recorded as the memory's
// user. A caller that never synchronises would take a new block for each step that it is ahead of
// the GPU, so it is held back until the GPU has finished the step before last.
// python/stoker/_loading/uploader.py does the same.

#include <deque>
#include <memory>
#include <mutex>

#include "gpu_event.h"
#include "load/loop.h"
#include "normalizer.h"
#include "stoker/torch.h"

namespace stoker {

/// One for each loader, shared by its loops. Thread-safe.
class Uploader {
 public:
  /// `dtype` is as in LoaderOptions. The normalisation is that of the loader's present pipeline.
  Uploader(torch::Device device, std::optional<DType> dtype, WarningHandler on_warning,
           std::vector<std::string> cameras = {});

  /// The loop's next batch, ready on the caller's current stream.
  std::optional<TorchBatch> next(detail::Loop& loop);

 private:
  struct Upload {
    std::shared_ptr<const Batch> source;
    TorchBatch batch;
    std::unique_ptr<GpuEvent> done;
  };

  void hold_back();
  TorchBatch hand_over(const detail::Loop& loop, const std::shared_ptr<const Batch>& batch);
  void start_ahead(detail::Loop& loop);
  void give_warning();
  /// This needs the lock.
  Upload start(const detail::Loop& loop, const std::shared_ptr<const Batch>& batch);

  const torch::Device device_;
  const c10::Stream side_;
  const std::optional<DType> dtype_;
  const WarningHandler on_warning_;
  const std::vector<std::string> cameras_;

  std::mutex mutex_;
  /// The pipeline that the normaliser was last set for.
  std::weak_ptr<const Pipeline> pipeline_;
  bool clears_padding_ = false;
  Normalizer normalizer_{{}, DType::UInt8};
  std::optional<Upload> ahead_;
  /// The streams that have been given a batch since hold_back() last ran.
  std::vector<c10::Stream> users_;
  /// The ends of the caller's steps that the GPU may not have reached, the oldest first.
  std::deque<std::unique_ptr<GpuEvent>> steps_;
};

}  // namespace stoker
