#pragma once

// Finding the image that an annotation names.

#include <string>
#include <string_view>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// A path as a key: forward slashes, and no leading "./".
std::string key_of(std::string_view path);

/// The file that a source names, within `folder` unless the name is absolute. The name may lack its
/// extension. If there is no such file, the path as given. Throws DataError if several fit.
fs::path locate_image(const fs::path& folder, std::string_view name,
                      const TextEncoding& encoding = {});

bool has_image(const fs::path& folder, std::string_view name, const TextEncoding& encoding = {});

/// --images, or else the first of the usual folders that holds one of the named images, or else the
/// first of them.
fs::path choose_image_folder(const PackRequest& request, const std::vector<fs::path>& usual,
                             const std::vector<std::string>& names);

}  // namespace stoker
