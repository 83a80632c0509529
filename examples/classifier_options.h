#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace example {

struct ClassifierOptions {
  std::string train;
  std::string val;
  std::string model = "small";
  std::string device = "auto";
  std::string pipeline;
  std::string val_pipeline;
  std::optional<int> size;
  std::optional<int> workers;
  int batch_size = 32;
  int epochs = 10;
  double learning_rate = 0.03;
  std::uint64_t seed = 0;
  bool model_only = false;
};

void train_classifier(const ClassifierOptions& options);

}  // namespace example
