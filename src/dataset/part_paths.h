#pragma once

#include <optional>
#include <vector>

#include "storage/storage.h"

namespace stoker {

/// The files that a path stands for, as Dataset::open() describes. Empty if it is one file. A
/// folder that has a manifest gives that alone. Errors leave out the path.
std::vector<fs::path> list_parts(const fs::path& path, const StorageOptions& options);

/// The sorted names of the parts in a folder, with a slash after a part that is a folder itself.
/// A web server's are unknown. Errors leave out the path.
std::optional<std::vector<std::string>> names_of_parts(const fs::path& folder,
                                                       const StorageOptions& options);
/// The path or the URL of such a name.
fs::path path_in(const fs::path& folder, const std::string& name);

bool is_manifest(const fs::path& path);
bool has_manifest(const fs::path& manifest, const StorageOptions& options);
fs::path folder_of_manifest(const fs::path& manifest);

}  // namespace stoker
