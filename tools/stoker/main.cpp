#include "command_line.h"
#include "commands.h"

int main(int argc, char** argv) {
  using namespace stoker::cli;
  CLI::App app("Inspects, exports and measures Stoker datasets.", "stoker");
  app.require_subcommand(1);
  Arguments arguments;
  int (*chosen)(const Arguments&) = nullptr;
  const auto command = [&](const char* name, const char* help, int (*run)(const Arguments&)) {
    CLI::App* sub = app.add_subcommand(name, help)->callback([&chosen, run] { chosen = run; });
    sub->add_option("DB", arguments.dataset, "The dataset")->required();
    return sub;
  };
  const auto loader_options = [&](CLI::App* sub) {
    sub->add_option("--pipeline", arguments.pipeline, "A preset or a JSON file of steps");
    sub->add_option("--seed", arguments.seed, "Fixes the order and the random steps");
    sub->add_option("--workers", arguments.workers, "Threads; by default one per CPU")
        ->check(at_least(0));
  };

  command("info", "Describe a dataset", info)->add_flag("--json", arguments.json, "Print JSON");
  command("verify", "Check every record and image", verify);
  command("dump", "Print a line of JSON per record", dump);

  CLI::App* sub =
      command("export", "Write the original files, or a pipeline's pixels", export_files);
  sub->add_option("DIR", arguments.folder, "The folder to write to")->required();
  loader_options(sub);

  sub = command("bench", "Time shuffled epochs through the loader", bench);
  loader_options(sub);
  sub->add_option("--batch-size", arguments.batch_size, "Samples per batch")
      ->capture_default_str()
      ->check(at_least(1));
  sub->add_option("--epochs", arguments.epochs, "Passes over the dataset")
      ->capture_default_str()
      ->check(at_least(1));
  sub->add_option("--dtype", arguments.dtype, "uint8, float32, float16 or bfloat16");
  sub->add_flag("--channels-last", arguments.channels_last, "Interleave each pixel's channels");
  sub->add_flag("--cold", arguments.cold, "First drop this dataset from the page cache");
  sub->add_flag("--json", arguments.json, "Print JSON");

  return run_program(app, argc, argv, [&] { return chosen(arguments); });
}
