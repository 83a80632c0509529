#pragma once

#include <memory>
#include <string>

#include "io/file.h"

struct archive;

namespace stoker {

/// Streams the files of a tar archive, compressed or not. Its DataErrors name the archive.
class TarReader {
 public:
  explicit TarReader(const fs::path& path);

  /// Moves to the next file or link; false at the end.
  bool next();
  const std::string& name() const { return name_; }
  /// Throws DataError for a link, or a file past the limit of a record.
  Bytes read();

  static bool is_tar(const fs::path& path);

 private:
  [[noreturn]] void fail() const;

  struct Close {
    void operator()(archive* handle) const;
  };
  fs::path path_;
  std::unique_ptr<archive, Close> archive_;
  std::string name_;
  std::int64_t size_ = 0;
  /// How much further the archive may expand.
  std::uint64_t room_ = 0;
  bool link_ = false;
};

}  // namespace stoker
