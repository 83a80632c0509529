#pragma once

#include <filesystem>
#include <string>

#pragma GCC visibility push(default)
namespace stoker::detail {

/// A text file in any form of Unicode as UTF-8, with LF line ends. Throws DataError.
std::string read_text(const std::filesystem::path& path);

}  // namespace stoker::detail
#pragma GCC visibility pop
