#include "pack/outputs.h"

#include <algorithm>

#include "base/errors.h"
#include "pack/journal.h"
#include "stoker/dataset.h"

namespace stoker {
namespace {

bool opens_as_dataset(const fs::path& path) {
  try {
    Dataset::open(path, {.on_warning = [](const std::string& /*of no use here*/) {}});
    return true;
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

void check_work_files(const fs::path& output, const std::vector<fs::path>& inputs) {
  const Journal journal(output);
  std::error_code absent;
  for (const fs::path& file : journal.files()) {
    if (!fs::is_regular_file(file, absent)) continue;
    const bool is_input = std::ranges::any_of(
        inputs, [&](const fs::path& input) { return fs::equivalent(input, file, absent); });
    // A crash while a dataset takes its name can leave this file as a second name of it.
    const bool is_leftover = journal.has_log() || fs::equivalent(file, output, absent);
    if (!is_input && (is_leftover || !opens_as_dataset(file))) continue;
    throw UsageError(cat(file.string(), ": writing ", output.string(), " would remove this ",
                         is_input ? "input" : "dataset",
                         ", since it works under that name; rename ",
                         "it, or choose another name for the output"));
  }
}

}  // namespace stoker
