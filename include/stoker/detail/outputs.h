#pragma once

#include <filesystem>
#include <vector>

#pragma GCC visibility push(default)
namespace stoker::detail {

/// Throws UsageError if writing `output` would replace a dataset or one of the `inputs`.
void check_output(const std::filesystem::path& output,
                  const std::vector<std::filesystem::path>& inputs);

}  // namespace stoker::detail
#pragma GCC visibility pop
