#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "stoker/schema.h"

namespace stoker::cli {

/// A folder that takes files under untrusted names, and their metadata.jsonl. It never writes
/// outside itself, and never replaces a file.
class ExportFolder {
 public:
  /// Throws unless the folder is new or empty.
  ExportFolder(std::filesystem::path root, const Schema& schema);

  /// Writes the file under its key, changed as little as safety needs, and returns the name used.
  /// `extension` is added to a key that has none. With `may_be_converted`, it also replaces a key's
  /// own where the file's format has changed.
  std::string add_file(std::string_view key, std::string_view extension, ByteSpan bytes,
                       bool may_be_converted = false);
  void add_metadata(const std::string& line);
  void close();

 private:
  std::filesystem::path root_;
  std::ofstream metadata_;
  /// Numbers the names that were taken.
  std::size_t clashes_ = 0;
};

}  // namespace stoker::cli
