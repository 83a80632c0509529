#pragma once

#include <torch/optim/sgd.h>

#include "gradient_averager.h"
#include "task.h"

namespace example {

/// Takes a task's model through training steps, the same on all ranks.
class Learner {
 public:
  /// The three must outlive it.
  Learner(Task& task, const Options& options, const Group& group, torch::Device device);

  /// `progress`, from 0 to 1, sets the learning rate.
  void step(const stoker::TorchBatch& batch, double progress, stoker::StepTimer& timer);
  /// The mean loss, and the accuracy, on this rank since the last call.
  std::string take_figures();

  /// The model, the optimiser and the loader's position. The file is replaced at once or not at
  /// all.
  void save(const std::string& path, const stoker::Checkpoint& position) const;
  stoker::Checkpoint load(const std::string& path);

 private:
  /// For fp16: takes the scale off the gradients and adapts it. False if they overflowed.
  bool unscale();

  Task& task_;
  const Options& options_;
  const Group& group_;
  torch::Device device_;
  std::unique_ptr<torch::optim::SGD> optimizer_;
  /// Null for a rank on its own.
  std::unique_ptr<GradientAverager> averager_;
  double loss_scale_;
  std::int64_t steps_at_scale_ = 0;

  // Sums on the device, so that counting never makes the host wait for the GPU.
  torch::Tensor losses_;
  torch::Tensor correct_;
  double steps_ = 0;
  double samples_ = 0;
};

}  // namespace example
