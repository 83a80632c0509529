#pragma once

#include <cstdint>
#include <vector>

#include "sources/source.h"
#include "stoker/pack.h"

namespace stoker {

/// Finds which of the files in a source's folder went into the dataset, and which did not.
class FileAccount {
 public:
  /// It keeps no account unless the source is a folder that is packed whole.
  explicit FileAccount(const PackRequest& request);

  /// Counts the files that the item names as read.
  void add(const SourceItem& item);
  /// Fills in what was read and what was not. Other splits and hidden files count as neither.
  void finish(const Source& source, PackSummary& summary);

 private:
  void add(const fs::path& file);

  const PackRequest& request_;
  bool is_kept_;
  fs::path working_folder_;
  /// The hashes of the files' whole paths.
  std::vector<std::uint64_t> read_;
};

}  // namespace stoker
