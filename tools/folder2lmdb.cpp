#include <unistd.h>

#include <atomic>
#include <csignal>

#include "figures.h"
#include "flags.h"
#include "programs.h"
#include "progress_bar.h"
#include "sources/formats/decoded.h"
#include "sources/source.h"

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

struct Arguments {
  std::string source;
  std::string output;
  std::string folder;
  std::string out;
  bool prints_plan = false;
  PackOptions options;
};

void declare(CLI::App& app, Arguments& arguments) {
  auto* source =
      app.add_option("SOURCE", arguments.source,
                     "A folder, an annotation file, a table, an archive, an LMDB or a plan");
  app.add_option("OUTPUT", arguments.output, "The dataset to make, such as train.lmdb");
  app.add_flag("--plan", arguments.prints_plan,
               "Print how SOURCE would be read, as JSON, and write nothing");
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

void print_classes(const std::vector<std::string>& names) {
  constexpr std::size_t kMostNames = 5;
  if (names.empty()) return;
  std::cout << "  classes  " << names.size();
  for (std::size_t i = 0; i < std::min(names.size(), kMostNames); ++i)
    std::cout << (i == 0 ? ": " : ", ") << detail::printable(names[i]);
  std::cout << (names.size() > kMostNames ? ", ...\n" : "\n");
}

void print_summary(const PackSummary& summary, double seconds) {
  std::cout << "Packed " << summary.records << " records into "
            << detail::printable(summary.output.string()) << " (" << byte_size(summary.file_bytes)
            << ") in " << fixed(seconds, 1) << " s\n"
            << "  format   " << summary.format << '\n'
            << "  fields   " << describe_fields(summary.schema) << '\n';
  for (const std::string& line : summary.plan.inferred)
    std::cout << "  inferred " << detail::printable(line) << '\n';
  print_files("  read     ", summary.read, false);
  print_files("  unread   ", summary.unread, true);
  const auto count = [](const char* name, std::size_t value) {
    if (value > 0) std::cout << name << value << '\n';
  };
  print_classes(summary.schema.classes);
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
  if (arguments.prints_plan && !arguments.source.empty()) {
    options.on_warning = [](const std::string& message) {
      std::cerr << "warning: " + message + "\n";
    };
    std::cout << probe(arguments.source, options).to_json() << '\n';
    return 0;
  }
  if (arguments.output.empty())
    throw UsageError("give SOURCE and OUTPUT, or -f FOLDER -s SPLIT; see --help");

  const Stopwatch clock;
  ProgressBar bar(isatty(STDERR_FILENO) == 1, [](const std::string& text) { std::cerr << text; });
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
  try {
    const PackSummary summary = pack(arguments.source, arguments.output, options);
    bar.clear();
    print_summary(summary, clock.seconds());
  } catch (...) {
    bar.clear();
    throw;
  }
  return 0;
}

/// This ends a pack that has come to a file which only the Python package can read.
struct NeedsPython : std::runtime_error {
  NeedsPython(const fs::path& file, const std::string& kind, const std::string& packages)
      : std::runtime_error(file.string() + ": " + kind +
                           " are read through Python; install Stoker's wheel, run pip install " +
                           packages + ", and then this command again") {}
};

/// Becomes the Python package's own folder2lmdb, with the same arguments.
[[noreturn]] void hand_over_to_python(std::span<char*> arguments, const Error& otherwise) {
  // The working folder may be a downloaded dataset, so nothing is imported from it.
  std::string script = R"(
import sys
sys.path = [folder for folder in sys.path if folder]
failure = sys.argv.pop(1)
try:
    import _stoker_arrow, _stoker_programs
except ImportError:
    sys.exit("folder2lmdb: error: " + failure)
sys.exit(_stoker_programs.folder2lmdb())
)";
  std::string python = "python3";
  std::string flag = "-c";
  std::string failure = otherwise.what();
  std::vector<char*> words{python.data(), flag.data(), script.data(), failure.data()};
  words.insert(words.end(), arguments.begin() + 1, arguments.end());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  throw otherwise;
}

}  // namespace

int folder2lmdb_main(int argc, char** argv, const ArrowFileOpener& open_arrow_file) {
  CLI::App app("Packs images and annotations into a Stoker dataset.", "folder2lmdb");
  Arguments arguments;
  arguments.options.open_arrow_file = open_arrow_file;
  if (!open_arrow_file) {
    arguments.options.open_arrow_file = [](const fs::path& file, auto&&...) {
      throw NeedsPython(file, "Parquet and Arrow files", "pyarrow");
    };
    sequence_opener() = [](auto&&, const std::vector<fs::path>& paths, auto&&) -> DecodedSequences {
      throw NeedsPython(paths[0], "videos", "av pyarrow");
    };
  }
  declare(app, arguments);
  return run_program(app, argc, argv, [&] {
    try {
      return run(arguments);
    } catch (const NeedsPython& need) {
      hand_over_to_python({argv, argv + argc}, Error(need.what()));
    }
  });
}

}  // namespace stoker::cli
