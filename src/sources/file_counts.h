#pragma once

#include <map>
#include <string>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// Counts files by their extension.
class FileCounts {
 public:
  void add(const std::string& name);
  /// The most frequent kind comes first.
  std::vector<FileKind> kinds() const;
  /// Gives one warning for each kind that could hold annotations or records, with an example. Files
  /// that only describe a dataset, such as a README or a licence, get none.
  void warn_as_unread(const PackRequest& request, const fs::path& place,
                      const std::string& remedy) const;

 private:
  std::map<std::string, FileKind> all_;
  std::map<std::string, FileKind> of_data_;
};

}  // namespace stoker
