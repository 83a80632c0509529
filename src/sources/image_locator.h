#pragma once

// Finding the image that an annotation names.

#include <map>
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

/// Finds the images of a file whose paths may start with folders that are not there, as those from
/// a labelling tool or another machine do.
class ImageFinder {
 public:
  /// `names` are the first few. Folders are left out only if none of those is there as it is given.
  ImageFinder(const PackRequest& request, const std::vector<fs::path>& usual,
              const std::vector<std::string>& names);

  /// As locate_image(). It also throws DataError if two names have led to one file.
  fs::path locate(const std::string& name);

 private:
  /// The longest end of the name that is in the folder. Empty if there is none.
  std::string end_within(const fs::path& folder, const std::string& name) const;

  fs::path folder_;
  TextEncoding encoding_;
  bool has_stale_folders_ = false;
  /// The name as it was given, by the end of it that was found.
  std::map<std::string, std::string> given_;
};

}  // namespace stoker
