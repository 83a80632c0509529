#include <stoker/torch.h>
#include <torch/cuda.h>
#include <torch/nn/functional/loss.h>
#include <torch/optim/sgd.h>
#include <torch/utils.h>

#include <algorithm>
#include <iostream>

#include "classifier_options.h"
#include "figures.h"
#include "models.h"

namespace example {
namespace {

using stoker::cli::fixed;
using stoker::cli::Stopwatch;

stoker::Dataset open_labelled(const std::string& path) {
  auto dataset = stoker::Dataset::open(path);
  for (const char* field : {stoker::fields::kImage, stoker::fields::kLabel}) {
    if (dataset.schema().find(field) == nullptr) {
      throw stoker::DataError(path + ": its records have no " + field +
                              "; pack a folder per class");
    }
  }
  return dataset;
}

std::int64_t count_classes(const stoker::Dataset& dataset) {
  if (!dataset.schema().classes.empty()) return std::ssize(dataset.schema().classes);
  std::int64_t highest = 0;
  for (std::size_t i = 0; i < dataset.size(); ++i)
    highest = std::max(highest, dataset.record_info(i).label);
  return highest + 1;
}

/// Sums on the device, so that counting never makes the host wait for the GPU.
class Score {
 public:
  explicit Score(torch::Device device)
      : correct_(torch::zeros({}, torch::device(device).dtype(torch::kInt64))) {}
  void add(const torch::Tensor& logits, const torch::Tensor& target) {
    correct_ += logits.argmax(1).eq(target).sum();
    samples_ += static_cast<double>(target.size(0));
  }
  double samples() const { return samples_; }
  std::string accuracy() const { return fixed(100 * correct_.item<double>() / samples_, 1) + "%"; }

 private:
  torch::Tensor correct_;
  double samples_ = 0;
};

class Trainer {
 public:
  Trainer(torch::nn::Sequential model, torch::Device device, double peak_rate, std::size_t steps)
      : model_(std::move(model)),
        device_(device),
        optimizer_(
            model_->parameters(),
            torch::optim::SGDOptions(peak_rate).momentum(0.9).nesterov(true).weight_decay(5e-4)),
        peak_rate_(peak_rate),
        steps_(static_cast<double>(steps)) {}

  /// Trains on `next()` until it gives nothing, and prints the epoch's figures.
  template <class Next>
  void train_epoch(const Next& next) {
    model_->train();
    Score score(device_);
    torch::Tensor total_loss = torch::zeros({}, device_);
    double waited = 0;
    double steps = 0;
    const Stopwatch clock;
    for (;; ++steps) {
      const Stopwatch waiting;
      const std::optional<stoker::TorchBatch> batch = next();
      waited += waiting.seconds();
      if (!batch) break;

      const torch::Tensor logits = model_->forward(as_float(batch->data));
      const torch::Tensor loss = torch::nn::functional::cross_entropy(logits, batch->target);
      optimizer_.zero_grad();
      loss.backward();
      step();
      total_loss += loss.detach();
      score.add(logits.detach(), batch->target);
    }
    const double mean_loss = total_loss.item<double>() / steps;  // waits for the GPU
    const double seconds = clock.seconds();
    std::cout << "  loss: " << fixed(mean_loss, 3) << "  accuracy: " << score.accuracy()
              << "  step: " << fixed(1000 * seconds / steps, 1)
              << " ms  data wait: " << fixed(100 * waited / seconds, 1)
              << "%  ips: " << fixed(score.samples() / seconds, 1);
  }

  void evaluate(stoker::TorchLoader& loader) {
    const torch::NoGradGuard no_gradients;
    model_->eval();
    Score score(device_);
    for (auto& batch : loader) score.add(model_->forward(as_float(batch.data)), batch.target);
    std::cout << "  val accuracy: " << score.accuracy();
  }

 private:
  /// Pipelines that do not normalise give uint8.
  static torch::Tensor as_float(const torch::Tensor& images) {
    return images.is_floating_point() ? images : images / 255.0;
  }

  /// The learning rate rises for a fifth of the run, then falls to zero.
  void step() {
    const double done = ++step_ / (steps_ + 1);
    optimizer_.param_groups()[0].options().set_lr(peak_rate_ *
                                                  std::min(done / 0.2, (1 - done) / 0.8));
    optimizer_.step();
  }

  torch::nn::Sequential model_;
  torch::Device device_;
  torch::optim::SGD optimizer_;
  double peak_rate_;
  double steps_;
  double step_ = 0;
};

}  // namespace

void train_classifier(const ClassifierOptions& options) {
  torch::manual_seed(options.seed);
  at::globalContext().setBenchmarkCuDNN(true);
  const bool cuda =
      options.device == "cuda" || (options.device == "auto" && torch::cuda::is_available());
  const torch::Device device(cuda ? torch::kCUDA : torch::kCPU);
  const int size = options.size.value_or(options.model == "small" ? 64 : 224);
  const auto pipeline_or = [](const std::string& given, const stoker::Pipeline& usual) {
    return given.empty() ? usual : stoker::Pipeline::open(given);
  };

  const stoker::Dataset train = open_labelled(options.train);
  const stoker::Pipeline pipeline =
      pipeline_or(options.pipeline, stoker::presets::imagenet_train(size));
  stoker::LoaderOptions loading{
      .batch_size = std::min<std::size_t>(options.batch_size, train.size()),
      .shuffle = true,
      .seed = options.seed,
      .tail = stoker::Tail::Drop,  // batch norm suffers on a tiny batch
      .workers = options.workers,
      .layout = stoker::Layout::ChannelsLast,
      .device = device};
  auto loader = stoker::make_loader(train, pipeline, loading);

  std::unique_ptr<stoker::TorchLoader> val_loader;
  if (!options.val.empty()) {
    const stoker::Dataset val = open_labelled(options.val);
    if (val.schema().classes != train.schema().classes) {
      throw stoker::DataError(
          options.val + ": its classes differ from the training set's; pack it with --classes " +
          options.train);
    }
    loading.shuffle = false;
    loading.tail = stoker::Tail::Exact;
    val_loader = stoker::make_loader(
        val, pipeline_or(options.val_pipeline, stoker::presets::imagenet_eval(size)), loading);
  }

  const std::int64_t classes = count_classes(train);
  auto model =
      make_model(options.model, pipeline.decode().color == stoker::Color::Gray ? 1 : 3, classes);
  model->to(device);
  for (torch::Tensor& weight : model->parameters()) {
    if (weight.dim() == 4) weight.set_data(weight.contiguous(torch::MemoryFormat::ChannelsLast));
  }
  Trainer trainer(model, device, options.learning_rate, loader->size() * options.epochs);
  std::cout << options.model << " on " << device << ": " << train.size() << " images, " << classes
            << " classes, " << loader->workers() << " workers\n";

  const auto reused = options.model_only ? loader->next() : std::nullopt;
  for (int epoch = 1; epoch <= options.epochs; ++epoch) {
    std::cout << "epoch " << epoch << "/" << options.epochs;
    if (reused) {
      std::size_t left = loader->size();
      trainer.train_epoch([&] { return left-- > 0 ? reused : std::nullopt; });
    } else {
      loader->start_epoch();
      trainer.train_epoch([&] { return loader->next(); });
    }
    if (val_loader) trainer.evaluate(*val_loader);
    std::cout << '\n' << std::flush;
  }
}

}  // namespace example
