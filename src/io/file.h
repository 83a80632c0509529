#pragma once

#include <cstdint>
#include <ctime>
#include <filesystem>
#include <span>
#include <utility>

#include "io/storage.h"
#include "stoker/array.h"

namespace stoker {

inline std::uint64_t nanoseconds(const timespec& time) {
  return static_cast<std::uint64_t>(time.tv_sec) * 1000000000 + time.tv_nsec;
}

/// Owns a file descriptor; -1 is none.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();
  int get() const { return fd_; }

 private:
  int fd_;
};

/// A regular file in a mounted file system, open for reading.
class File final : public RandomAccessFile {
 public:
  explicit File(const fs::path& path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() override;

  /// For a file that stays open long and is read at random places. Once a quarter of the process's
  /// descriptors are held so, further files give theirs up and open again for each use.
  void ration_descriptor();

  std::uint64_t size() const override { return size_; }
  void read(std::uint64_t offset, std::span<std::uint8_t> out) const override;
  /// Starts reading the range into the page cache.
  void prefetch(std::uint64_t offset, std::uint64_t length) const override;
  bool is_cached(std::uint64_t offset, std::uint64_t length) const override;
  Stamp stamp() const override;
  void evict() const override;

 private:
  /// The descriptor to use, which `temporary` may own.
  int descriptor(Descriptor& temporary) const;

  Descriptor fd_;
  std::uint64_t size_ = 0;
  std::uint64_t inode_ = 0;
  fs::path path_;
  bool rationed_ = false;
};

/// The first `limit` bytes of a file, or all of it.
Bytes read_file(const fs::path& path, std::uint64_t limit = UINT64_MAX);

}  // namespace stoker
