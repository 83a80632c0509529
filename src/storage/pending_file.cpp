#include "storage/pending_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/errors.h"
#include "base/wording.h"
#include "storage/url.h"

namespace stoker {
namespace {

bool is_file_at(const Descriptor& fd, const fs::path& path) {
  struct stat open{};
  struct stat named{};
  return ::fstat(fd.get(), &open) == 0 && ::lstat(path.c_str(), &named) == 0 &&
         open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// Gives `fd` the owner and the mode of the file at `old`, if there is one, and the `added` rights.
void copy_permissions(const fs::path& old, const Descriptor& fd, mode_t added) {
  struct stat status{};
  if (::stat(old.c_str(), &status) != 0) return;
  const bool has_group = ::fchown(fd.get(), status.st_uid, status.st_gid) == 0 ||
                         ::fchown(fd.get(), static_cast<uid_t>(-1), status.st_gid) == 0;
  // Another group gets no more than everybody has.
  const mode_t kept = has_group ? 0777 : 0707 | (status.st_mode & S_IRWXO) << 3;
  ::fchmod(fd.get(), (status.st_mode & kept) | added);  // some file systems have no modes
}

}  // namespace

PendingFile::PendingFile(fs::path path, bool overwrite, const std::function<void()>& rescue)
    : path_(std::move(path)), temporary_(temporary_path_of(path_)), overwrite_(overwrite) {
  require_local(path_);
  std::error_code error;
  if (!path_.has_filename() || fs::is_directory(path_, error)) {
    throw Error(cat(path_.string(),
                    ": it is a folder, and a dataset is one file; name a file, as "
                    "in ",
                    (path_ / "train.lmdb").string()));
  }
  if (fs::exists(path_, error) && !fs::is_regular_file(path_, error)) {
    throw Error(path_.string() + ": it is not a regular file; choose another name");
  }
  if (!overwrite_ && fs::exists(fs::symlink_status(path_, error))) fail_exists();
  fs::create_directories(folder_of(path_), error);  // if this fails, so does the open

  const mode_t mode = fs::exists(path_, error) ? 0600 : 0666;
  for (;;) {
    fd_ = Descriptor(::open(temporary_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, mode));
    if (fd_.get() < 0) fail("create", errno);
    // Some network file systems have no locks at all; packing there goes on without.
    if (::flock(fd_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      throw Error(path_.string() +
                  ": another process is writing it; wait for that one or choose another name");
    }
    // The lock's last holder may have renamed the file between our open and our lock.
    if (!is_file_at(fd_, temporary_)) continue;
    if (fs::file_size(temporary_, error) == 0) break;
    if (rescue) rescue();
    if (!is_file_at(fd_, temporary_)) continue;
    // Unlinked, not truncated: a crash in rename() can leave it as a second name of a dataset.
    if (::unlink(temporary_.c_str()) != 0) fail("remove the leftover of", errno);
  }
  copy_permissions(path_, fd_, S_IRUSR | S_IWUSR);
}

PendingFile::~PendingFile() {
  if (!stays_) ::unlink(temporary_.c_str());
}

void PendingFile::fail(const char* action, int code) const {
  throw Error(cat(path_.string(), ": cannot ", action, " it (", system_message(code),
                  "); check the folder's permissions and free space"));
}

void PendingFile::fail_exists() const {
  throw Error(path_.string() + ": it already exists; choose another name, or replace it with " +
              worded("--force (WriterOptions::overwrite)", "overwrite=True"));
}

void PendingFile::write_start(ByteSpan bytes) const {
  const ssize_t written = ::pwrite(fd_.get(), bytes.data(), bytes.size(), 0);
  if (written != std::ssize(bytes)) fail("write", written < 0 ? errno : ENOSPC);
}

void PendingFile::start_writeback() const {
  ::sync_file_range(fd_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);  // a failure shows again in fsync
}

int PendingFile::rename() const {
  const char* from = temporary_.c_str();
  const char* to = path_.c_str();
  if (overwrite_) return ::rename(from, to);
  if (::renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return -1;
  // NFS lacks that flag but has links; some FUSE mounts have neither.
  if (::link(from, to) == 0) return ::unlink(from);
  if (::access(to, F_OK) != 0) return ::rename(from, to);
  errno = EEXIST;
  return -1;
}

void PendingFile::publish() {
  if (overwrite_) copy_permissions(path_, fd_, 0);
  if (::fsync(fd_.get()) != 0) fail("sync", errno);
  if (rename() != 0) {
    if (errno == EEXIST) fail_exists();
    fail("name", errno);
  }
  stays_ = true;
  const Descriptor folder(::open(folder_of(path_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0 && ::fsync(folder.get()) != 0 && errno != EINVAL) {
    fail("sync the folder that holds", errno);
  }
}

}  // namespace stoker
