#pragma once

// Keeps what is written from destroying a dataset or an input.

#include <vector>

#include "base/file.h"

namespace stoker {

/// Writing `output` removes any files named OUTPUT.partial and the like. This throws UsageError if
/// one of them is among the `inputs`, or is a finished dataset that no pack left there.
void check_work_files(const fs::path& output, const std::vector<fs::path>& inputs);

/// Whether the folder holds datasets, or the unfinished `output`, at any depth.
bool holds_datasets(const fs::path& folder, const fs::path& output);

}  // namespace stoker
