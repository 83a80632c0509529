#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/file.h"

struct archive;

namespace stoker {

/// Streams the files of a zip, or of a tar that may be compressed. Its DataErrors name the archive.
class ArchiveReader {
 public:
  /// A plain tar may be read from one of its headers to another.
  explicit ArchiveReader(const fs::path& path, std::uint64_t begin = 0,
                         std::uint64_t end = UINT64_MAX);
  /// Reads the archive that lies between two places of an open file. One file of a zip, from its
  /// header on, is such an archive.
  ArchiveReader(std::string name, std::shared_ptr<const File> file, std::uint64_t begin,
                std::uint64_t end, bool has_zip_directory = false);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  /// Moves to the next file or link; false at the end.
  bool next();
  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_; }
  /// Throws DataError for a link, or a file past the limit of a record.
  Bytes read();
  /// Gives the file in pieces, and an empty one at its end.
  ByteSpan read_piece(Bytes& buffer);

  /// Where the file's own bytes lie in the archive's, if a tar holds them as they are.
  std::optional<std::uint64_t> offset() const;
  /// Where an archive could be cut so as to start with this file, if it is a plain tar.
  std::optional<std::uint64_t> tar_header() const;
  /// Where the header of a zip's file starts.
  std::uint64_t zip_header() const;
  /// Counts what another archive within this one expands to against this one's limit.
  void share_limit_of(const ArchiveReader& outer) { room_ = outer.room_; }

  static bool is_tar(const fs::path& path);
  static bool is_zip(const fs::path& path);

 private:
  ArchiveReader(const std::shared_ptr<const File>& file, const fs::path& path, std::uint64_t begin,
                std::uint64_t end);
  [[noreturn]] void fail() const;
  void refuse_link() const;

  struct Close {
    void operator()(archive* handle) const;
  };
  std::string place_;
  std::shared_ptr<const File> file_;
  std::uint64_t begin_;
  std::uint64_t end_;
  std::uint64_t position_;
  Bytes buffer_;
  /// What went wrong in reading the file itself.
  std::exception_ptr failure_;
  std::unique_ptr<archive, Close> archive_;
  bool is_zip_ = false;
  /// How much further the archive may expand.
  std::shared_ptr<std::uint64_t> room_;

  std::string name_;
  std::uint64_t size_ = 0;
  bool is_link_ = false;
  bool is_sparse_ = false;
};

}  // namespace stoker
