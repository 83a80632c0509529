#include <unistd.h>

#include <atomic>
#include <csignal>

#include "figures.h"
#include "flags.h"
#include "programs.h"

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
  PackOptions options;
};

void declare(CLI::App& app, Arguments& arguments) {
  auto* source = app.add_option("SOURCE", arguments.source,
                                "A folder, an annotation file, an archive or an LMDB");
  app.add_option("OUTPUT", arguments.output, "The dataset to make, such as train.lmdb");
  add_flags(app, arguments.options);
  app.get_option("--format")->transform(CLI::IsMember(source_formats(), CLI::ignore_case));
  auto* folder =
      app.add_option("-f,--folder", arguments.folder, "Pack FOLDER/SPLIT into FOLDER/SPLIT.lmdb")
          ->excludes(source);
  app.add_option("--out", arguments.out, "With -f: the folder for SPLIT.lmdb")->needs(folder);
}

/// "3 .jpg, 1 .txt (a/b.txt)", with the examples or without them.
void print_files(const char* name, const std::vector<FileKind>& kinds, bool with_examples) {
  constexpr std::size_t kMostKinds = 8;
  if (kinds.empty()) return;
  std::string line;
  for (std::size_t i = 0; i < std::min(kinds.size(), kMostKinds); ++i) {
    const FileKind& kind = kinds[i];
    line += (i == 0 ? "" : ", ") + std::to_string(kind.count) + " " +
            (kind.extension.empty() ? "without extension" : kind.extension);
    if (with_examples) line += " (" + kind.example + ")";
  }
  if (kinds.size() > kMostKinds)
    line += ", and " + std::to_string(kinds.size() - kMostKinds) + " more kinds";
  std::cout << name << detail::printable(line) << '\n';
}

void print_summary(const PackSummary& summary, double seconds) {
  std::cout << "Packed " << summary.records << " records into "
            << detail::printable(summary.output.string()) << " (" << byte_size(summary.file_bytes)
            << ") in " << fixed(seconds, 1) << " s\n"
            << "  format   " << summary.format << '\n'
            << "  fields   " << describe_fields(summary.schema) << '\n';
  print_files("  read     ", summary.read, false);
  print_files("  unread   ", summary.unread, true);
  const auto count = [](const char* name, std::size_t value) {
    if (value > 0) std::cout << name << value << '\n';
  };
  count("  classes  ", summary.schema.classes.size());
  count("  boxes    ", summary.boxes);
  count("  indexed  ", summary.indexed);
  count("  skipped  ", summary.skipped);
  count("  left out ", summary.left_out);
  count("  resumed  ", summary.resumed);
  if (summary.slow == 0) return;
  std::cout << "  slow     " << summary.slow << " take about " << fixed(summary.slowdown, 0)
            << " times as long to load as they need, and more for small crops;\n"
            << "           --fast stores the same pixels in a faster form\n";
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

int folder2lmdb_main(int argc, char** argv) {
  CLI::App app("Packs images and annotations into a Stoker dataset.", "folder2lmdb");
  Arguments arguments;
  declare(app, arguments);
  return run_program(app, argc, argv, [&] { return run(arguments); });
}

}  // namespace stoker::cli
