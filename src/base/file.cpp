#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/errors.h"

namespace stoker {

Descriptor::~Descriptor() {
  if (fd_ >= 0) ::close(fd_);
}

// O_NONBLOCK keeps a named pipe from hanging the open; it does nothing to a regular file.
File::File(const fs::path& path) : fd_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (path.native().find('\0') != std::string::npos)
    throw DataError("its name holds a NUL character; remove that");
  struct stat status{};
  if (fd_.get() < 0 || ::fstat(fd_.get(), &status) != 0) {
    const int code = errno;
    throw DataError(cat("cannot open it (", system_message(code), "); check the ",
                        code == EACCES ? "permissions" : "path"));
  }
  if (!S_ISREG(status.st_mode)) throw DataError("it is not a regular file; check the path");
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void File::read(std::uint64_t offset, std::span<std::uint8_t> out) const {
  while (!out.empty()) {
    const ssize_t got = ::pread(fd_.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (got < 0) {
      const int code = errno;
      if (code == EINTR) continue;
      throw DataError(cat("cannot read at byte ", offset, " (", system_message(code),
                          "); check the disk or the mount"));
    }
    if (got == 0) throw DataError(cat("the file is truncated at byte ", offset, "; copy it again"));
    offset += static_cast<std::uint64_t>(got);
    out = out.subspan(static_cast<std::size_t>(got));
  }
}

// Advice is only advice: where a file system refuses it, reads still work.
void File::expect_random_reads() const { ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_RANDOM); }

void File::prefetch(std::uint64_t offset, std::uint64_t length) const {
  // The kernel silently caps one request at the device's window, which can be this small.
  constexpr std::uint64_t kPiece = 128 << 10;
  const std::uint64_t end = std::min(offset + length, size_);
  for (offset -= offset % 4096; offset < end; offset += kPiece) {
    ::posix_fadvise(fd_.get(), static_cast<off_t>(offset),
                    static_cast<off_t>(std::min(kPiece, end - offset)), POSIX_FADV_WILLNEED);
  }
}

void File::evict() const {
  ::fdatasync(fd_.get());  // dirty pages would stay
  ::posix_fadvise(fd_.get(), 0, 0, POSIX_FADV_DONTNEED);
}

Bytes read_file(const fs::path& path, std::uint64_t limit) {
  const File file(path);
  Bytes bytes(std::min(file.size(), limit));
  file.read(0, bytes);
  return bytes;
}

}  // namespace stoker
