#include <unistd.h>

#include <atomic>
#include <csignal>
#include <sstream>

#include "command_line.h"
#include "figures.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> interrupted = false;

/// The first signal asks for a tidy stop. A second ends the process at once, and so does an alarm
/// if it is busy with a large source file.
void stop_on_signals() {
  struct sigaction action{};
  std::signal(SIGALRM, [](int /*signal*/) {
    constexpr std::string_view kMessage = "\nfolder2lmdb: error: interrupted\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
    _exit(kFailed);
  });
  action.sa_handler = [](int /*signal*/) {
    interrupted = true;
    alarm(1);
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);  // nohup stays in force
  }
  std::signal(SIGXFSZ, SIG_IGN);  // a file size limit then gives an error
}

/// A bar on a terminal; an occasional line in a log.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void update(const PackProgress& progress) {
    if (progress.done == 1) {  // after the survey, and again for a shuffle's second pass
      clock_ = {};
      shown_at_ = 0;
    }
    const double now = clock_.seconds();
    if (now - shown_at_ < (terminal_ ? 0.1 : 10)) return;
    shown_at_ = now;
    const double rate = static_cast<double>(progress.done) / now;
    std::string line = std::to_string(progress.done);
    if (progress.total >= progress.done) {
      const std::size_t filled = kWidth * progress.done / progress.total;
      line = "[" + std::string(filled, '#') + std::string(kWidth - filled, '-') + "] " + line +
             "/" + std::to_string(progress.total) + "  " +
             fixed(static_cast<double>(progress.total - progress.done) / rate, 0) + " s left";
    }
    line += "  " + fixed(rate, 0) + "/s  " + byte_size(progress.bytes);
    std::cerr << (terminal_ ? "\r" + line + "\033[K" : line + "\n");
    drawn_ = terminal_;
  }

  void clear() {
    if (std::exchange(drawn_, false)) std::cerr << "\r\033[K";
  }

 private:
  static constexpr std::size_t kWidth = 24;
  bool terminal_ = isatty(STDERR_FILENO) == 1;
  bool drawn_ = false;
  Stopwatch clock_;
  double shown_at_ = 0;
};

struct Arguments {
  std::string source;
  std::string output;
  std::string folder;
  std::string out;
  std::string images;
  std::string masks;
  std::string classes;
  std::string layout = "stoker";
  std::string on_error = "fail";
  std::string shard;
  bool no_index = false;
  PackOptions options;
};

void declare(CLI::App& app, Arguments& arguments) {
  PackOptions& options = arguments.options;
  WriterOptions& writer = options.writer;
  auto* source = app.add_option("SOURCE", arguments.source,
                                "A folder, an annotation file, tar shards or an LMDB");
  app.add_option("OUTPUT", arguments.output, "The dataset to make, such as train.lmdb");
  app.add_option("--format", options.format, "The source's format; detected if left out")
      ->transform(CLI::IsMember(source_formats(), CLI::ignore_case));
  app.add_option("--images", arguments.images, "The folder that image paths are relative to");
  app.add_option("--masks", arguments.masks, "The folder of segmentation masks");
  app.add_option("-s,--split", options.split, "The part of the source to pack, such as train");
  app.add_option("--columns", options.columns, "The values after each path: x1,y1,x2,y2,label")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--map", options.map, "Rename a table's columns: image=Foto,label=Art")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--box-format", options.box_format,
                 "A table's boxes: xyxy, xywh or cxcywh; add n for fractions");
  app.add_option("--decimal", options.decimal, "A CSV file's decimal mark: . or ,");
  app.add_option("--layout", arguments.layout, "pickle writes (bytes, label) for Python readers")
      ->check(CLI::IsMember({"stoker", "pickle"}));
  app.add_option("--classes", arguments.classes, "Take the classes from a text file or a dataset");
  app.add_option("--on-error", arguments.on_error, "Stop at a bad record, or list it and go on")
      ->check(CLI::IsMember({"fail", "skip"}));
  app.add_option("-p,--workers,--procs", options.workers, "Threads; by default one per CPU")
      ->check(at_least(0));
  app.add_flag("--no-index", arguments.no_index,
               "Store no seek index: smaller, but slower to load");
  app.add_flag("--baseline", writer.baseline, "Losslessly rewrite progressive JPEGs to index them");
  app.add_option("--max-side", writer.max_side, "Lossy: shrink longer images to this")
      ->check(at_least(1));
  app.add_option("--quality", writer.quality, "Lossy: store every image as a JPEG of this quality")
      ->check(CLI::Range(1, 100));
  app.add_flag("--shuffle", options.shuffle,
               "Store the records in a mixed order, as block order needs");
  app.add_option("--shard", arguments.shard,
                 "I/N packs part I, from 0, of N; env takes both from torchrun, srun or mpirun");
  app.add_flag("--resume", options.resume, "Go on with an interrupted pack");
  app.add_flag("--force", writer.overwrite, "Replace OUTPUT if it exists");
  auto* folder =
      app.add_option("-f,--folder", arguments.folder, "Pack FOLDER/SPLIT into FOLDER/SPLIT.lmdb")
          ->excludes(source);
  app.add_option("--out", arguments.out, "With -f: the folder for SPLIT.lmdb")->needs(folder);
}

Ranks parse_shard(const std::string& text) {
  if (text == "env") return Ranks::from_environment();
  Ranks shard;
  char slash = 0;
  std::istringstream in(text);
  if (!(in >> shard.rank >> slash >> shard.world_size) || slash != '/' || !in.eof())
    throw UsageError("--shard takes I/N, such as 0/8, or env");
  return shard;
}

void print_summary(const PackSummary& summary, double seconds) {
  std::cout << "Packed " << summary.records << " records into "
            << detail::printable(summary.output.string()) << " (" << byte_size(summary.file_bytes)
            << ") in " << fixed(seconds, 1) << " s\n"
            << "  format   " << summary.format << '\n'
            << "  fields   " << describe_fields(summary.schema) << '\n';
  const auto count = [](const char* name, std::size_t value) {
    if (value > 0) std::cout << name << value << '\n';
  };
  count("  classes  ", summary.schema.classes.size());
  count("  boxes    ", summary.boxes);
  count("  indexed  ", summary.indexed);
  count("  skipped  ", summary.skipped);
  count("  resumed  ", summary.resumed);
}

int run(Arguments& arguments) {
  PackOptions& options = arguments.options;
  if (!arguments.folder.empty()) {
    if (options.split.empty()) options.split = "val";  // as in the Python script
    const fs::path split = fs::path(options.split + "/").parent_path().filename();
    arguments.source = arguments.folder;
    arguments.output =
        (fs::path(arguments.out.empty() ? arguments.folder : arguments.out) / split).string() +
        ".lmdb";
  }
  if (arguments.output.empty())
    throw UsageError("give SOURCE and OUTPUT, or -f FOLDER -s SPLIT; see --help");
  options.images = arguments.images;
  options.masks = arguments.masks;
  options.layout = arguments.layout == "pickle" ? OutputLayout::Pickle : OutputLayout::Stoker;
  options.classes = arguments.classes;
  options.on_error = arguments.on_error == "skip" ? OnError::Skip : OnError::Fail;
  options.writer.index = !arguments.no_index;
  if (!arguments.shard.empty()) options.shard = parse_shard(arguments.shard);

  const Stopwatch clock;
  ProgressBar bar;
  options.on_warning = [&](const std::string& message) {
    bar.clear();
    std::cerr << "warning: " + message + "\n";
  };
  options.on_progress = [&](const PackProgress& progress) {
    if (interrupted)
      throw Interrupted("interrupted; " + arguments.output +
                        " was not written, and --resume goes on");
    bar.update(progress);
  };
  stop_on_signals();
  const PackSummary summary = pack(arguments.source, arguments.output, options);
  bar.clear();
  print_summary(summary, clock.seconds());
  return 0;
}

}  // namespace
}  // namespace stoker::cli

int main(int argc, char** argv) {
  CLI::App app("Packs images and annotations into a Stoker dataset.", "folder2lmdb");
  stoker::cli::Arguments arguments;
  stoker::cli::declare(app, arguments);
  return stoker::cli::run_program(app, argc, argv, [&] { return stoker::cli::run(arguments); });
}
