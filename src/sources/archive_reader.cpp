#include "sources/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>

#include "base/bytes.h"
#include "base/errors.h"
#include "store/record_format.h"

namespace stoker {
namespace {

/// An archive may hold this much, or its own size times the factor if that is more.
constexpr std::uint64_t kFreeExpansion = 256 << 20;
constexpr std::uint64_t kMaxExpansion = 500;

/// libarchive gives a zip's names in the encoding of the thread's locale, and fails if it cannot.
int read_header_in_utf8(archive* handle, archive_entry** entry) {
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(utf8);
  const int status = archive_read_next_header(handle, entry);
  uselocale(before);
  return status;
}

}  // namespace

void ArchiveReader::Close::operator()(archive* handle) const { archive_read_free(handle); }

ArchiveReader::ArchiveReader(const fs::path& path)
    : path_(path), archive_(archive_read_new()), is_zip_(is_zip(path)) {
  for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                             archive_read_support_filter_xz, archive_read_support_filter_zstd,
                             archive_read_support_format_tar}) {
    support(archive_.get());
  }
  if (is_zip_) archive_read_support_format_zip_seekable(archive_.get());
  if (archive_read_open_filename(archive_.get(), path.c_str(), 1 << 16) != ARCHIVE_OK) fail();
  std::error_code unknown;
  room_ = std::max(kFreeExpansion, fs::file_size(path, unknown) * kMaxExpansion);
}

ArchiveReader::ArchiveReader(ArchiveReader& outer)
    : path_(cat(outer.path_.string(), ": ", outer.name_)),
      archive_(archive_read_new()),
      buffer_(1 << 16),
      outer_(outer.archive_.get()),
      room_(std::max<std::uint64_t>(kFreeExpansion, outer.size_)) {
  archive_read_support_format_tar(archive_.get());
  const auto read = [](archive* /*inner*/, void* self, const void** bytes) -> la_ssize_t {
    auto& reader = *static_cast<ArchiveReader*>(self);
    *bytes = reader.buffer_.data();
    return archive_read_data(reader.outer_, reader.buffer_.data(), reader.buffer_.size());
  };
  if (archive_read_open(archive_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK) fail();
}

void ArchiveReader::fail() const {
  const char* cause = archive_error_string(archive_.get());
  throw DataError(cat(path_.string(), ": cannot read the archive (",
                      cause == nullptr ? "it is truncated" : cause, "); copy it again"));
}

bool ArchiveReader::next() {
  for (;;) {
    archive_entry* entry = nullptr;
    // A warning is about a name that the locale cannot show, whose bytes still come through.
    const int status =
        (is_zip_ ? read_header_in_utf8 : archive_read_next_header)(archive_.get(), &entry);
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

Bytes ArchiveReader::read() {
  if (link_ || size_ > static_cast<std::int64_t>(kMaxRecordBytes)) {
    throw DataError(
        cat(path_.string(), ": ", name_,
            link_ ? " is a link; make the archive with tar --dereference --hard-dereference"
                  : " is past the limit of 2 GiB; split it"));
  }
  Bytes bytes(size_);
  if (size_ > 0 && archive_read_data(archive_.get(), bytes.data(), bytes.size()) != size_) fail();
  // A zip's checksum is compared only when a read finds the end of the file.
  if (char none = 0; archive_read_data(archive_.get(), &none, 1) != 0) fail();
  return bytes;
}

bool ArchiveReader::is_zip(const fs::path& path) {
  return fs::is_regular_file(path) && text_of(read_head(path, 4)) == "PK\x03\x04";
}

bool ArchiveReader::is_tar(const fs::path& path) {
  if (is_zip(path)) return false;
  try {
    return fs::is_regular_file(path) && ArchiveReader(path).next();
  } catch (const DataError&) {
    return path.extension() == ".tar" || path.extension() == ".tgz" ||
           path.stem().extension() == ".tar";  // reading it says why
  }
}

}  // namespace stoker
