#include "flags.h"
#include "programs.h"
#include "stoker/commands.h"

namespace stoker::cli {
namespace {

void declare_pipeline(CLI::App& command, Arguments& arguments) {
  command.add_option("--pipeline", arguments.pipeline, "A preset or a JSON file of steps");
}

void declare_loader(CLI::App& command, Arguments& arguments) {
  declare_pipeline(command, arguments);
  add_flags(command, arguments.loader, {"seed", "workers"});
}

void declare_order(CLI::App& command, Arguments& arguments) {
  command.add_option("--order", arguments.order, "The kind of shuffle, or none")
      ->capture_default_str()
      ->check(CLI::IsMember({"full", "blocks", "sequential"}));
  command.add_option("--window-mib", arguments.window_mib, "Block order's window")
      ->capture_default_str()
      ->check(CLI::Range(0.001, 1e9));
  add_flags(command, arguments.blocks);
  command.add_option("--indices", arguments.indices, "A file of the record numbers to visit");
  auto* weights =
      command.add_option("--weights", arguments.weights, "A file with a weight per record");
  command.add_flag("--balance", arguments.balance, "Draw every class equally often")
      ->excludes(weights);
}

}  // namespace

int stoker_main(int argc, char** argv) {
  CLI::App app("Inspects, exports and measures Stoker datasets.", "stoker");
  app.require_subcommand(1);
  Arguments arguments;
  int (*chosen)(const Arguments&) = nullptr;
  const auto command = [&](const char* name, const char* help, int (*run)(const Arguments&)) {
    CLI::App* sub = app.add_subcommand(name, help)->callback([&chosen, run] { chosen = run; });
    sub->add_option("DB", arguments.dataset,
                    "A dataset's path or URL, or a folder, pattern or list of parts")
        ->required();
    sub->add_option("--read-timeout", arguments.read_timeout,
                    "Fail if a read takes more seconds than this");
    return sub;
  };
  const auto step_time = [&](CLI::App* sub, const char* help) {
    sub->add_option("--step-ms", arguments.step_ms, help)->check(CLI::Range(1e-6, 1e7));
    sub->add_flag("--json", arguments.json, "Print JSON");
  };

  command("info", "Describe a dataset", info)->add_flag("--json", arguments.json, "Print JSON");
  command("verify", "Check every record and image", verify);
  command("dump", "Print a line of JSON per record", dump);

  command("manifest", "List a folder's parts, so that each is opened only when it is read",
          manifest)
      ->add_option("OUT", arguments.output, "The file to write, if not the folder's own manifest");

  CLI::App* sub =
      command("stats", "Count classes, sizes and boxes, and find problems", print_stats);
  sub->add_option("--against", arguments.against, "Also find the images that this dataset has too");
  sub->add_flag("--json", arguments.json, "Print JSON");
  sub->add_option("--html", arguments.html, "Also write a page with charts and pictures");
  sub->add_option("--workers", arguments.loader.workers, "Threads; by default one for each CPU")
      ->check(CLI::Range(0, 1024));

  sub = command("export", "Write the original files, or a pipeline's pixels", export_files);
  sub->add_option("DIR", arguments.output, "The folder to write to")->required();
  declare_loader(*sub, arguments);

  sub = command("show", "Draw a contact sheet of samples with their annotations", show);
  sub->add_option("OUT", arguments.output, "The PNG or JPEG to write")->required();
  declare_loader(*sub, arguments);
  CLI::Option* count = sub->add_option("--count", arguments.count, "Random samples")
                           ->capture_default_str()
                           ->check(CLI::Range(1, 1024));
  sub->add_option("--records", arguments.records,
                  "Draw the records with these numbers, as in 3,20-25")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(count);
  sub->add_option("--key", arguments.keys, "Draw the record with this key; may be repeated")
      ->allow_extra_args(false)
      ->excludes(count);
  sub->add_option("--side", arguments.side, "Each picture's longer side, in pixels")
      ->check(CLI::Range(32, 8192));

  sub = command("order", "Print a line of indices per batch", order);
  declare_order(*sub, arguments);
  add_flags(*sub, arguments.loader,
            {"seed", "batch_size", "tail", "rank", "world_size", "samples", "repeats",
             "aspect_buckets", "bucket_sizes"});
  sub->add_option("--epoch", arguments.epoch, "The epoch, from 0")->check(CLI::NonNegativeNumber);
  sub->add_option("--start", arguments.start, "The samples that all ranks have had in this epoch")
      ->check(CLI::NonNegativeNumber);

  sub = command("bench", "Time shuffled epochs through the loader", bench);
  declare_pipeline(*sub, arguments);
  add_flags(*sub, arguments.loader);
  declare_order(*sub, arguments);
  sub->add_option("--epochs", arguments.epochs, "Passes over the dataset")
      ->capture_default_str()
      ->check(at_least(1));
  sub->add_flag("--channels-last", arguments.channels_last, "Interleave each pixel's channels");
  sub->add_flag("--cold", arguments.cold, "First drop this dataset from the page cache");
  step_time(sub, "Sleep this long after each batch, as a model would");

  sub = command("doctor", "Find out whether storage, decoding or the model is the limit", doctor);
  declare_pipeline(*sub, arguments);
  add_flags(*sub, arguments.loader, {"batch_size"});
  step_time(sub, "The model's time for a batch");
  sub->add_option("--html", arguments.html, "Also write a page with charts");
  sub->add_option("--seconds", arguments.seconds, "About how long to measure")
      ->capture_default_str()
      ->check(CLI::Range(0.1, 3600.0));
  sub->add_option("--memory-gib", arguments.memory_gib, "Judge for a machine with this much memory")
      ->check(CLI::Range(0.0, 1e6));

  return run_program(app, argc, argv, [&] { return chosen(arguments); });
}

}  // namespace stoker::cli
