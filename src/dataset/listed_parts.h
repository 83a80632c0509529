#pragma once

// The parts of a folder that has a manifest. Each is opened when it is first read.

#include "dataset/parts.h"

namespace stoker {

/// Checks the manifest against its folder, and opens the first part alone. Errors name the file.
std::vector<Part> open_manifest(const fs::path& manifest, const OpenOptions& options);

/// The manifest of one file, which is to get this name.
std::string manifest_of_file(const fs::path& file, const std::string& name);
/// Makes one manifest of several, and opens no part. Throws DataError if a shard is missing, or if
/// the schemas clash.
std::string joined_manifests(const std::vector<std::string>& manifests, const fs::path& folder);

}  // namespace stoker
