#include "options.h"

#include "command_line.h"

namespace example {
namespace {

using stoker::cli::at_least;

void declare_data(CLI::App& app, Options& options) {
  app.add_option("TRAIN,--train", options.train, "The dataset to train on")->required();
  app.add_option("--val", options.val, "A dataset to score");
  if (options.kind == Kind::Tokens) {
    app.add_option("--field", options.field, "The field of token ids");
    app.add_option("--objective", options.objective,
                   "By default classify if the records have labels, and else the next token")
        ->check(CLI::IsMember({"auto", "classify", "next", "packed", "masked"}));
    app.add_option("--length", options.length, "The most tokens of a sample")->check(at_least(3));
    app.add_option("--vocabulary", options.vocabulary, "The last of these tokens is the mask")
        ->check(at_least(2));
  } else {
    app.add_option("--size", options.size, "The images' side; by default what suits the model")
        ->check(at_least(1));
    app.add_option("--pipeline", options.pipeline,
                   "A preset or JSON file, in place of the usual steps");
    app.add_option("--val-pipeline", options.val_pipeline, "The same for --val");
  }
  app.add_option("--batch-size", options.batch_size, "On each rank")->check(at_least(1));
  app.add_option("--order", options.order)->check(CLI::IsMember({"full", "blocks"}));
  app.add_option("--window-mib", options.window_mib, "Block order's window")
      ->check(CLI::Range(0.001, 1e9));
  app.add_option("--workers", options.workers, "Decoding threads; by default up to one per CPU")
      ->check(at_least(0));
  app.add_option("--seed", options.seed);
}

void declare_run(CLI::App& app, Options& options) {
  if (options.kind == Kind::Classifier)
    app.add_option("--model", options.model)
        ->check(CLI::IsMember({"small", "resnet18", "resnet50"}));
  app.add_option("--device", options.device)->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  app.add_option("--precision", options.precision, "fp16 scales the loss")
      ->check(CLI::IsMember({"fp32", "bf16", "fp16"}));
  if (options.kind != Kind::Detector)
    app.add_option("--epochs", options.epochs)->check(at_least(1));
  app.add_option("--iterations", options.iterations, "The length of the run in batches")
      ->check(at_least(1));
  app.add_option("--lr", options.learning_rate,
                 "The peak learning rate, which is multiplied by the number of ranks")
      ->check(CLI::PositiveNumber);
  app.add_option("--log-every", options.log_every, "In iterations; by default an epoch")
      ->check(at_least(1));
  app.add_option("--eval-every", options.eval_every, "The same for --val")->check(at_least(1));
  app.add_option("--save-every", options.save_every, "The same for --checkpoint")
      ->check(at_least(1));
  app.add_option("--checkpoint", options.checkpoint,
                 "A file to save to, and to go on from if it exists");
  auto* alone = app.add_flag("--model-only", options.model_only,
                             "Reuse one batch, to find the model's own rate and peak memory");
  app.add_option("--batch-sizes", options.batch_sizes, "With --model-only: the sizes to sweep")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(at_least(1))
      ->needs(alone);
}

}  // namespace

int run(Kind kind, int argc, char** argv) {
  Options options;
  options.kind = kind;
  if (kind == Kind::Detector) {
    options.batch_size = 16;
    options.iterations = 600;
    options.log_every = 50;
    options.eval_every = options.save_every = 200;
  }
  CLI::App app("Trains on a Stoker dataset, alone or under torchrun --no-python.",
               kind == Kind::Classifier ? "train_classifier"
               : kind == Kind::Detector ? "train_detector"
                                        : "train_tokens");
  app.option_defaults()->always_capture_default();
  app.set_config("--config", "",
                 "A file of options, such as batch-size = 16; the command line overrides it");
  app.allow_config_extras(CLI::config_extras_mode::error);
  declare_data(app, options);
  declare_run(app, options);
  return stoker::cli::run_program(app, argc, argv, [&] {
    train(options);
    return 0;
  });
}

}  // namespace example
