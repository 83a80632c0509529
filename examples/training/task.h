#pragma once

#include <stoker/torch.h>
#include <torch/nn/module.h>

#include "group.h"
#include "options.h"

namespace example {

/// A model with its data, its loss and its score.
class Task {
 public:
  virtual ~Task() = default;

  virtual stoker::Pipeline pipeline(bool training) const = 0;
  virtual std::shared_ptr<torch::nn::Module> model() const = 0;
  virtual torch::Tensor forward(const stoker::TorchBatch& batch) = 0;
  virtual torch::Tensor loss(const torch::Tensor& output, const stoker::TorchBatch& batch) = 0;
  /// How many of a training batch it got right; undefined where that means nothing.
  virtual torch::Tensor correct(const torch::Tensor& /*output*/,
                                const stoker::TorchBatch& /*batch*/) {
    return {};
  }
  /// A score over all ranks, in words.
  virtual std::string evaluate(const stoker::Dataset& dataset, stoker::TorchLoader& loader,
                               const Group& group, torch::Device device) = 0;
};

std::unique_ptr<Task> make_classifier_task(const Options& options, const stoker::Dataset& train);
std::unique_ptr<Task> make_token_task(const Options& options, const stoker::Dataset& train);
std::unique_ptr<Task> make_language_task(const Options& options);
std::unique_ptr<Task> make_detector_task(const Options& options, const stoker::Dataset& train);

/// The pipeline named on the command line, or else `usual`.
inline stoker::Pipeline pipeline_or(const Options& options, bool training,
                                    const stoker::Pipeline& usual) {
  const std::string& given = training ? options.pipeline : options.val_pipeline;
  return given.empty() ? usual : stoker::Pipeline::open(given);
}

/// Pipelines that do not normalise give uint8.
inline torch::Tensor as_float(const torch::Tensor& images) {
  return images.is_floating_point() ? images : images / 255.0;
}

inline void require_field(const stoker::Dataset& dataset, const std::string& name) {
  if (dataset.schema().find(name) != nullptr) return;
  throw stoker::DataError(dataset.path().string() + ": its records have no '" + name +
                          "'; see stoker info for what they have");
}

}  // namespace example
