#include "sources/tar_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include "base/errors.h"
#include "store/record_format.h"

namespace stoker {
namespace {

/// An archive may hold this much, or its own size times the factor if that is more.
constexpr std::uint64_t kFreeExpansion = 256 << 20;
constexpr std::uint64_t kMaxExpansion = 500;

}  // namespace

void TarReader::Close::operator()(archive* handle) const { archive_read_free(handle); }

TarReader::TarReader(const fs::path& path) : path_(path), archive_(archive_read_new()) {
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_format_tar}) {
    support(archive_.get());
  }
  if (archive_read_open_filename(archive_.get(), path.c_str(), 1 << 16) != ARCHIVE_OK) fail();
  std::error_code unknown;
  room_ = std::max(kFreeExpansion, fs::file_size(path, unknown) * kMaxExpansion);
}

void TarReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw DataError(cat(path_.string(), ": cannot read the archive (",
                      cause == nullptr ? "it is truncated" : cause, "); copy it again"));
}

bool TarReader::next() {
  for (;;) {
    archive_entry* entry = nullptr;
    // A warning is about a name that the locale cannot show, whose bytes still come through.
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return false;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
    const std::uint64_t bytes =
        std::max<std::int64_t>(archive_entry_size(entry), 0) + std::uint64_t{512};
    if (bytes > room_) {
      throw DataError(cat(path_.string(), ": it expands past the limit of ", kMaxExpansion,
                          " times its size; if that is right, decompress it first"));
    }
    room_ -= bytes;
    link_ = archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
    if (!link_ && archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) name = archive_entry_pathname_utf8(entry);
    if (name == nullptr) fail();
    name_ = name;
    size_ = archive_entry_size(entry);
    return true;
  }
}

Bytes TarReader::read() {
  if (link_ || size_ > static_cast<std::int64_t>(kMaxRecordBytes)) {
    throw DataError(
        cat(path_.string(), ": ", name_,
            link_ ? " is a link; make the archive with tar --dereference --hard-dereference"
                  : " is past the limit of 2 GiB; split it"));
  }
  Bytes bytes(size_);
  if (size_ > 0 && archive_read_data(archive_.get(), bytes.data(), bytes.size()) != size_) fail();
  return bytes;
}

bool TarReader::is_tar(const fs::path& path) {
  try {
    return fs::is_regular_file(path) && TarReader(path).next();
  } catch (const DataError&) {
    return path.extension() == ".tar" || path.extension() == ".tgz" ||
           path.stem().extension() == ".tar";  // reading it says why
  }
}

}  // namespace stoker
