#pragma once

// Finding the Parquet or Arrow files of one split, as Hugging Face and others lay them out.

#include "sources/source.h"

namespace stoker {

/// The source itself if it is such a file, or one in it if it is a folder of tables. Else empty.
fs::path any_arrow_file(const fs::path& source);

bool is_parquet_file(const fs::path& file);

struct ArrowFiles {
  std::vector<fs::path> chosen;
  /// These are of the same configuration.
  std::vector<fs::path> other_splits;
  /// These say which files make a table.
  std::vector<fs::path> lists;
};

/// Throws if the request leaves open which table is meant, or if a part of it is missing.
ArrowFiles choose_arrow_files(const PackRequest& request);

}  // namespace stoker
