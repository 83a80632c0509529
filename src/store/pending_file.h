#pragma once

#include "base/file.h"

namespace stoker {

/// A file under construction at "PATH.partial", which takes its name only when it is complete.
/// It is locked, so that two writers cannot mix; what a dead writer left there is discarded.
class PendingFile {
 public:
  PendingFile(fs::path path, bool overwrite);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  /// Removes the file unless it was published.
  ~PendingFile();

  const fs::path& path() const { return path_; }
  const fs::path& temporary_path() const { return temporary_; }
  /// Starts sending what has been written to the disk, so that publish() has little to wait for.
  void start_writeback() const;
  /// Syncs the file, renames it and syncs its folder.
  void publish();

 private:
  [[noreturn]] void fail(const char* action, int code) const;
  [[noreturn]] void fail_exists() const;
  int rename() const;

  fs::path path_;
  fs::path temporary_;
  bool overwrite_;
  bool published_ = false;
  Descriptor fd_;
};

}  // namespace stoker
