#include "classifier_options.h"
#include "command_line.h"

int main(int argc, char** argv) {
  using stoker::cli::at_least;
  example::ClassifierOptions options;
  CLI::App app("Trains an image classifier on a Stoker dataset.", "train_classifier");
  app.option_defaults()->always_capture_default();
  app.add_option("TRAIN", options.train, "The dataset to train on")->required();
  app.add_option("--val", options.val, "A dataset to score after each epoch");
  app.add_option("--model", options.model)->check(CLI::IsMember({"small", "resnet18", "resnet50"}));
  app.add_option("--device", options.device)->check(CLI::IsMember({"auto", "cpu", "cuda"}));
  app.add_option("--size", options.size,
                 "The crop's side; by default 64 for the small net, else 224")
      ->check(at_least(1));
  app.add_option("--pipeline", options.pipeline, "A preset or JSON file, in place of random crops");
  app.add_option("--val-pipeline", options.val_pipeline, "The same for --val");
  app.add_option("--batch-size", options.batch_size)->check(at_least(1));
  app.add_option("--epochs", options.epochs)->check(at_least(1));
  app.add_option("--lr", options.learning_rate, "The peak learning rate")
      ->check(CLI::PositiveNumber);
  app.add_option("--workers", options.workers, "Decoding threads; by default one per CPU")
      ->check(at_least(0));
  app.add_option("--seed", options.seed);
  app.add_flag("--model-only", options.model_only, "Reuse one batch, to find the model's own rate");
  return stoker::cli::run_program(app, argc, argv, [&] {
    example::train_classifier(options);
    return 0;
  });
}
