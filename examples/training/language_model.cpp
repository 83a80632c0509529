// Predicting tokens from their neighbours: the next one, or those that are hidden.

#include <torch/nn/functional/loss.h>
#include <torch/nn/modules/embedding.h>
#include <torch/nn/modules/linear.h>

#include "figures.h"
#include "task.h"

namespace example {
namespace {

class LanguageModel final : public Task {
 public:
  explicit LanguageModel(const Options& options)
      : options_(options),
        embedding_(options.vocabulary, kWidth),
        head_(2 * kWidth, options.vocabulary) {
    model_->register_module("embedding", embedding_);
    model_->register_module("head", head_);
  }

  stoker::Pipeline pipeline(bool /*training*/) const override {
    using namespace stoker::steps;
    const std::string& field = options_.field;
    if (options_.objective == "packed")
      return {PackTokens{.length = options_.length, .truncate = true, .field = field}};
    const TokenWindows windows{.length = options_.length, .field = field};
    if (options_.objective != "masked") return {windows};
    return {windows, MaskTokens{.mask_token = options_.vocabulary - 1,
                                .vocabulary = options_.vocabulary,
                                .special_tokens = {},
                                .field = field}};
  }
  std::shared_ptr<torch::nn::Module> model() const override { return model_; }

  torch::Tensor forward(const stoker::TorchBatch& batch) override {
    const torch::Tensor& ids = batch[options_.field];
    if (ids.max().item<std::int64_t>() >= options_.vocabulary)
      throw stoker::UsageError("a token is not below --vocabulary; raise that");
    const torch::Tensor own = embedding_(ids);
    const auto moved_by = [&](std::int64_t places) {
      return torch::constant_pad_nd(own, {0, 0, places, -places});
    };
    // A window's labels are shifted already, and a pack's are the tokens themselves.
    if (options_.objective == "masked") return head_(torch::cat({moved_by(1), moved_by(-1)}, 2));
    if (options_.objective != "packed") return head_(torch::cat({own, moved_by(1)}, 2));
    const torch::Tensor in_same_record = batch["position_ids"].ge(2).unsqueeze(2);
    return head_(torch::cat({moved_by(1), moved_by(2) * in_same_record}, 2));
  }

  torch::Tensor loss(const torch::Tensor& logits, const stoker::TorchBatch& batch) override {
    return total_loss(logits, batch) / batch.target.ge(0).sum().clamp_min(1);
  }

  std::string evaluate(const stoker::Dataset& /*dataset*/, stoker::TorchLoader& loader,
                       const Group& group, torch::Device device) override {
    const torch::Tensor sums = torch::zeros(2, torch::device(device).dtype(torch::kFloat64));
    for (auto& batch : loader) {
      if (batch.size() == 0) continue;
      sums[0].add_(total_loss(forward(batch), batch));
      sums[1].add_(batch.target.ge(0).sum());
    }
    group.sum(sums);
    return "val perplexity: " + stoker::fixed((sums[0] / sums[1]).exp().item<double>(), 2);
  }

 private:
  static constexpr std::int64_t kWidth = 64;

  static torch::Tensor total_loss(const torch::Tensor& logits, const stoker::TorchBatch& batch) {
    namespace functional = torch::nn::functional;
    return functional::cross_entropy(logits.flatten(0, 1), batch.target.flatten(),
                                     functional::CrossEntropyFuncOptions().reduction(torch::kSum));
  }

  const Options& options_;
  torch::nn::Embedding embedding_;
  torch::nn::Linear head_;
  std::shared_ptr<torch::nn::Module> model_ = std::make_shared<torch::nn::Module>();
};

}  // namespace

std::unique_ptr<Task> make_language_task(const Options& options) {
  return std::make_unique<LanguageModel>(options);
}

}  // namespace example
