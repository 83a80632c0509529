#include "io/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "base/errors.h"
#include "stoker/random.h"

namespace stoker {
namespace {

std::atomic<rlim_t> rationed_descriptors = 0;

Descriptor open_regular(const fs::path& path, struct stat& status) {
  if (path.native().find('\0') != std::string::npos) {
    throw DataError("its name holds a NUL character; remove that");
  }
  // O_NONBLOCK keeps a named pipe from hanging the open; it does nothing to a regular file.
  Descriptor fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (fd.get() < 0 || ::fstat(fd.get(), &status) != 0) {
    const int code = errno;
    throw DataError(cat("cannot open it (", system_message(code), "); check the ",
                        code == EACCES   ? "permissions"
                        : code == EMFILE ? "limit on open files"
                                         : "path"));
  }
  if (!S_ISREG(status.st_mode)) throw DataError("it is not a regular file; check the path");
  return fd;
}

std::unique_ptr<RandomAccessFile> open_local(const fs::path& path) {
  auto file = std::make_unique<File>(path);
  file->ration_descriptor();
  return file;
}

}  // namespace

constexpr StorageBackEnd kLocalStorage{[](const fs::path& /*any*/) { return true; }, open_local};

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

File::File(const fs::path& path) : path_(path) {
  struct stat status{};
  fd_ = open_regular(path, status);
  size_ = static_cast<std::uint64_t>(status.st_size);
  inode_ = status.st_ino;
}

File::~File() {
  if (rationed_) --rationed_descriptors;
}

// Advice is only advice: where a file system refuses it, reads still work.
void File::ration_descriptor() {
  ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_RANDOM);
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  rationed_ = ++rationed_descriptors <= limit.rlim_cur / 4;
  if (rationed_) return;
  --rationed_descriptors;
  path_ = fs::absolute(path_);
  fd_ = Descriptor();
}

int File::descriptor(Descriptor& temporary) const {
  if (fd_.get() >= 0) return fd_.get();
  struct stat status{};
  temporary = open_regular(path_, status);
  if (status.st_ino != inode_) throw DataError("the file was replaced while in use; open it again");
  ::posix_fadvise(temporary.get(), 0, 0, POSIX_FADV_RANDOM);
  return temporary.get();
}

File::Stamp File::stamp() const {
  struct stat status{};
  if ((fd_.get() >= 0 ? ::fstat(fd_.get(), &status) : ::stat(path_.c_str(), &status)) != 0) {
    throw ReadError(
        cat("cannot reach it (", system_message(errno), "); check the disk or the mount"));
  }
  return {
      Random{static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim), status.st_ino}
          .bits(),
      nanoseconds(status.st_ctim)};
}

void File::read(std::uint64_t offset, std::span<std::uint8_t> out) const {
  Descriptor temporary;
  const int fd = descriptor(temporary);
  while (!out.empty()) {
    const ssize_t got = ::pread(fd, out.data(), out.size(), static_cast<off_t>(offset));
    if (got < 0) {
      const int code = errno;
      if (code == EINTR) continue;
      throw ReadError(cat("cannot read at byte ", offset, " (", system_message(code),
                          "); check the disk or the mount"));
    }
    if (got == 0) throw DataError(cat("the file is truncated at byte ", offset, "; copy it again"));
    offset += static_cast<std::uint64_t>(got);
    out = out.subspan(static_cast<std::size_t>(got));
  }
}

void File::prefetch(std::uint64_t offset, std::uint64_t length) const {
  // The kernel silently caps one request at the device's window, which can be this small.
  constexpr std::uint64_t kPiece = 128 << 10;
  Descriptor temporary;
  const int fd = descriptor(temporary);
  const std::uint64_t end = std::min(offset + length, size_);
  for (offset -= offset % 4096; offset < end; offset += kPiece) {
    ::posix_fadvise(fd, static_cast<off_t>(offset),
                    static_cast<off_t>(std::min(kPiece, end - offset)), POSIX_FADV_WILLNEED);
  }
}

bool File::is_cached(std::uint64_t offset, std::uint64_t length) const {
  // The C library has no name for cachestat(), which Linux has from 6.5 on.
  constexpr long kCachestat = 451;
  const std::array range{offset, length};
  std::array<std::uint64_t, 5> counts{};  // the first is that of the cached pages
  if (fd_.get() < 0 || ::syscall(kCachestat, fd_.get(), range.data(), counts.data(), 0) != 0)
    return false;
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  return counts[0] == (offset + length - 1) / page - offset / page + 1;
}

void File::evict() const {
  Descriptor temporary;
  const int fd = descriptor(temporary);
  ::fdatasync(fd);  // dirty pages would stay
  ::posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

Bytes read_file(const fs::path& path, std::uint64_t limit) {
  const File file(path);
  Bytes bytes(std::min(file.size(), limit));
  file.read(0, bytes);
  return bytes;
}

}  // namespace stoker
