#pragma once

#include <memory>
#include <string>

#include "io/file.h"

struct archive;

namespace stoker {

/// Streams the files of a zip, or of a tar that may be compressed. Its DataErrors name the archive.
class ArchiveReader {
 public:
  explicit ArchiveReader(const fs::path& path);
  /// Reads the tar that is the present file of another archive, which must stay at that file.
  explicit ArchiveReader(ArchiveReader& outer);

  /// Moves to the next file or link; false at the end.
  bool next();
  const std::string& name() const { return name_; }
  /// Throws DataError for a link, or a file past the limit of a record.
  Bytes read();

  static bool is_tar(const fs::path& path);
  static bool is_zip(const fs::path& path);

 private:
  [[noreturn]] void fail() const;

  struct Close {
    void operator()(archive* handle) const;
  };
  fs::path path_;
  std::unique_ptr<archive, Close> archive_;
  bool is_zip_ = false;
  /// An inner archive's bytes pass through this.
  Bytes buffer_;
  archive* outer_ = nullptr;
  std::string name_;
  std::int64_t size_ = 0;
  /// How much further the archive may expand.
  std::uint64_t room_ = 0;
  bool link_ = false;
};

}  // namespace stoker
