#pragma once

#include <functional>

#include "storage/file.h"

namespace stoker {

/// A file under construction at "PATH.partial", which takes its name only when it is complete.
/// It is locked, so that two writers cannot mix. It gets the permissions of a file that it
/// replaces.
class PendingFile {
 public:
  /// What a dead writer left there is discarded, unless `rescue`, which runs under the lock,
  /// renames it.
  PendingFile(fs::path path, bool overwrite, const std::function<void()>& rescue = {});
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  /// Removes the file unless it was published or is kept.
  ~PendingFile();

  static fs::path temporary_path_of(const fs::path& path) { return path.string() + ".partial"; }

  const fs::path& path() const { return path_; }
  const fs::path& temporary_path() const { return temporary_; }
  /// Writes the file's first bytes.
  void write_start(ByteSpan bytes) const;
  /// Starts sending what has been written to the disk, so that publish() has little to wait for.
  void start_writeback() const;
  /// Syncs the file, renames it and syncs its folder.
  void publish();
  void keep() { stays_ = true; }

 private:
  [[noreturn]] void fail(const char* action, int code) const;
  [[noreturn]] void fail_exists() const;
  int rename() const;

  fs::path path_;
  fs::path temporary_;
  bool overwrite_;
  bool stays_ = false;
  Descriptor fd_;
};

}  // namespace stoker
