#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace example {

enum class Kind : std::uint8_t { Classifier, Detector, Tokens };

/// See --help for each.
struct Options {
  Kind kind = Kind::Classifier;
  std::string train;
  std::string val;
  std::string model = "small";
  std::string field = "input_ids";
  std::string objective = "auto";
  int length = 256;
  int vocabulary = 50304;
  std::string device = "auto";
  std::string precision = "fp32";
  std::string pipeline;
  std::string val_pipeline;
  std::string order = "full";
  double window_mib = 1024;
  std::optional<int> size;
  std::optional<int> workers;
  int batch_size = 32;
  int epochs = 10;
  std::optional<int> iterations;
  double learning_rate = 0.03;
  std::uint64_t seed = 0;
  std::optional<int> log_every;
  std::optional<int> eval_every;
  std::optional<int> save_every;
  std::string checkpoint;
  bool model_only = false;
  std::vector<int> batch_sizes;
};

/// Parses the arguments and trains. Returns the exit status.
int run(Kind kind, int argc, char** argv);

/// Throws on failure.
void train(const Options& options);

}  // namespace example
