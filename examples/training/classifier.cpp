// Classifying images, and sequences of tokens.

#include <torch/nn/functional/loss.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>

#include <algorithm>

#include "figures.h"
#include "models.h"
#include "task.h"

namespace example {
namespace {

std::int64_t count_classes(const stoker::Dataset& dataset) {
  require_field(dataset, stoker::fields::kLabel);
  if (!dataset.schema().classes.empty()) return std::ssize(dataset.schema().classes);
  return std::ranges::max(dataset.catalogue(), {}, &stoker::RecordInfo::label).label + 1;
}

class Classification : public Task {
 public:
  torch::Tensor loss(const torch::Tensor& logits, const stoker::TorchBatch& batch) override {
    return torch::nn::functional::cross_entropy(logits, batch.target);
  }
  torch::Tensor correct(const torch::Tensor& logits, const stoker::TorchBatch& batch) override {
    return logits.argmax(1)
        .eq(batch.target.dim() == 2 ? batch.target.argmax(1) : batch.target)
        .sum();  // mixed labels are shares
  }
  std::string evaluate(const stoker::Dataset& dataset, stoker::TorchLoader& loader,
                       const Group& group, torch::Device device) override {
    require_field(dataset, stoker::fields::kLabel);
    const torch::Tensor right = torch::zeros(1, torch::device(device).dtype(torch::kInt64));
    for (auto& batch : loader) {
      if (batch.size() > 0) right.add_(correct(forward(batch), batch));
    }
    group.sum(right);
    return "val accuracy: " +
           stoker::fixed(100 * right.item<double>() / static_cast<double>(dataset.size()), 2) + "%";
  }
};

class ImageClassification final : public Classification {
 public:
  ImageClassification(const Options& options, const stoker::Dataset& train) : options_(options) {
    require_field(train, stoker::fields::kImage);
    model_ =
        make_classifier(options.model, pipeline(true).decode().color == stoker::Color::Gray ? 1 : 3,
                        count_classes(train));
  }
  stoker::Pipeline pipeline(bool training) const override {
    const int size = options_.size.value_or(options_.model == "small" ? 64 : 224);
    return pipeline_or(
        options_, training,
        training ? stoker::presets::imagenet_train(size) : stoker::presets::imagenet_eval(size));
  }
  std::shared_ptr<torch::nn::Module> model() const override { return model_.ptr(); }
  torch::Tensor forward(const stoker::TorchBatch& batch) override {
    return model_->forward(as_float(batch.data));
  }

 private:
  const Options& options_;
  torch::nn::Sequential model_;
};

/// Two layers on each token's embedding, averaged over the sequence.
class TokenClassification final : public Classification {
 public:
  TokenClassification(const Options& options, const stoker::Dataset& train)
      : options_(options), head_(kWidth, count_classes(train)) {
    require_field(train, options.field);
    varies_ = train.schema().find(options.field)->shape == stoker::Shape{-1};
    model_->register_module("embedding", embedding_);
    model_->register_module("hidden", hidden_);
    model_->register_module("head", head_);
  }
  stoker::Pipeline pipeline(bool /*training*/) const override {
    if (!varies_) return {};
    return {stoker::steps::FormatTokens{.max_length = options_.length, .field = options_.field}};
  }
  std::shared_ptr<torch::nn::Module> model() const override { return model_; }
  torch::Tensor forward(const stoker::TorchBatch& batch) override {
    const torch::Tensor ids = batch[options_.field].to(torch::kInt64).remainder(kVocabulary);
    const torch::Tensor real =
        (varies_ ? batch[options_.field + "_mask"] : torch::ones_like(ids)).unsqueeze(2);
    return head_((hidden_(embedding_(ids)).relu() * real).sum(1) / real.sum(1).clamp_min(1));
  }

 private:
  static constexpr std::int64_t kVocabulary = 8192;  // higher ids share embeddings
  static constexpr std::int64_t kWidth = 64;
  const Options& options_;
  bool varies_ = false;
  torch::nn::Embedding embedding_{kVocabulary, kWidth};
  torch::nn::Linear hidden_{kWidth, kWidth};
  torch::nn::Linear head_;
  std::shared_ptr<torch::nn::Module> model_ = std::make_shared<torch::nn::Module>();
};

}  // namespace

std::unique_ptr<Task> make_classifier_task(const Options& options, const stoker::Dataset& train) {
  return std::make_unique<ImageClassification>(options, train);
}

std::unique_ptr<Task> make_token_task(const Options& options, const stoker::Dataset& train) {
  const bool has_labels = train.schema().find(stoker::fields::kLabel) != nullptr;
  if (options.objective == "auto" ? !has_labels : options.objective != "classify")
    return make_language_task(options);
  return std::make_unique<TokenClassification>(options, train);
}

}  // namespace example
