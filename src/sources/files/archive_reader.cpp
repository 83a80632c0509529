#include "sources/files/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>

#include "base/bytes.h"
#include "base/errors.h"
#include "store/record_format.h"

namespace stoker {
namespace {

/// An archive may hold this much, or its own size times the factor if that is more.
constexpr std::uint64_t kFreeExpansion = 256 << 20;
constexpr std::uint64_t kMaxExpansion = 500;
constexpr std::string_view kZipMark = "PK\x03\x04";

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

ArchiveReader::ArchiveReader(const fs::path& path, std::uint64_t begin, std::uint64_t end)
    : ArchiveReader(with_error_prefix([&] { return path.string(); },
                                      [&] { return std::make_shared<const File>(path); }),
                    path, begin, end) {}

ArchiveReader::ArchiveReader(const std::shared_ptr<const File>& file, const fs::path& path,
                             std::uint64_t begin, std::uint64_t end)
    : ArchiveReader(path.string(), file, std::min({begin, end, file->size()}),
                    std::min(end, file->size()), true) {}

ArchiveReader::ArchiveReader(std::string name, std::shared_ptr<const File> file,
                             std::uint64_t begin, std::uint64_t end, bool has_zip_directory)
    : place_(std::move(name)),
      file_(std::move(file)),
      begin_(begin),
      end_(end),
      position_(begin),
      buffer_(std::min<std::uint64_t>(end - begin, kZipMark.size())),
      archive_(archive_read_new()),
      room_(std::make_shared<std::uint64_t>(
          std::max(kFreeExpansion, file_->size() * kMaxExpansion))) {
  archive* handle = archive_.get();
  file_->read(begin, buffer_, {});
  is_zip_ = text_of(buffer_) == kZipMark;
  if (is_zip_) {
    has_zip_directory ? archive_read_support_format_zip_seekable(handle)
                      : archive_read_support_format_zip_streamable(handle);
  } else {
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                               archive_read_support_filter_xz, archive_read_support_filter_zstd,
                               archive_read_support_format_tar})
      support(handle);
  }
  archive_read_set_callback_data(handle, this);
  archive_read_set_read_callback(handle, [](archive*, void* self, const void** out) -> la_ssize_t {
    auto& reader = *static_cast<ArchiveReader*>(self);
    // The reads grow while they follow each other, so that passing over files stays cheap.
    const std::uint64_t wanted = std::clamp<std::size_t>(4 * reader.buffer_.size(), 4096, 1 << 16);
    reader.buffer_.resize(std::min(wanted, reader.end_ - reader.position_));
    try {
      reader.file_->read(reader.position_, reader.buffer_, {});
    } catch (const Error&) {
      reader.failure_ = std::current_exception();
      return -1;
    }
    reader.position_ += reader.buffer_.size();
    *out = reader.buffer_.data();
    return std::ssize(reader.buffer_);
  });
  static constexpr auto kSeek = [](archive*, void* self, la_int64_t offset, int whence) {
    auto& reader = *static_cast<ArchiveReader*>(self);
    const std::uint64_t from = whence == SEEK_SET   ? reader.begin_
                               : whence == SEEK_END ? reader.end_
                                                    : reader.position_;
    reader.position_ = std::clamp(from + offset, reader.begin_, reader.end_);
    reader.buffer_.clear();
    return static_cast<la_int64_t>(reader.position_ - reader.begin_);
  };
  archive_read_set_seek_callback(handle, kSeek);
  archive_read_set_skip_callback(handle, [](archive* same, void* self, la_int64_t count) {
    const la_int64_t before = kSeek(same, self, 0, SEEK_CUR);
    return kSeek(same, self, count, SEEK_CUR) - before;
  });
  if (archive_read_open1(handle) != ARCHIVE_OK) fail();
}

void ArchiveReader::fail() const {
  if (failure_)
    with_error_prefix([&] { return place_; }, [&] { std::rethrow_exception(failure_); });
  const char* cause = archive_error_string(archive_.get());
  throw BadData(cat(place_, ": cannot read the archive (",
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
    size_ = std::max<std::int64_t>(archive_entry_size(entry), 0);
    if (size_ + 512 > *room_) {
      throw BadData(cat(place_, ": it expands past the limit of ", kMaxExpansion,
                        " times its size; if that is right, decompress it first"));
    }
    *room_ -= size_ + 512;
    is_link_ =
        archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
    if (!is_link_ && archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* name = archive_entry_pathname(entry);
    if (name == nullptr) name = archive_entry_pathname_utf8(entry);
    if (name == nullptr) fail();
    name_ = name;
    is_sparse_ = archive_entry_sparse_count(entry) > 0;
    return true;
  }
}

void ArchiveReader::refuse_link() const {
  if (!is_link_) return;
  throw BadData(cat(place_, ": ", name_,
                    " is a link; make the archive with tar --dereference --hard-dereference"));
}

Bytes ArchiveReader::read() {
  if (size_ > kMaxRecordBytes)
    throw BadData(cat(place_, ": ", name_, " is past the limit of 2 GiB; split it"));
  refuse_link();
  Bytes bytes(size_);
  if (size_ > 0 && read_piece(bytes).size() != size_) fail();
  // A zip's checksum is compared only when a read finds the end of the file.
  if (Bytes more(1); !read_piece(more).empty()) fail();
  return bytes;
}

ByteSpan ArchiveReader::read_piece(Bytes& buffer) {
  refuse_link();
  const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  if (count < 0) fail();
  return {buffer.data(), static_cast<std::size_t>(count)};
}

std::optional<std::uint64_t> ArchiveReader::offset() const {
  if (is_zip_ || is_link_ || is_sparse_ || archive_filter_count(archive_.get()) > 1)
    return std::nullopt;
  return begin_ + archive_filter_bytes(archive_.get(), 0);
}

std::optional<std::uint64_t> ArchiveReader::tar_header() const {
  if (!offset()) return std::nullopt;
  return begin_ + archive_read_header_position(archive_.get());
}

std::uint64_t ArchiveReader::zip_header() const {
  // The reader stands at the header's end, and the header gives its own length.
  constexpr std::size_t kFixedBytes = 30;
  refuse_link();
  const std::uint64_t end = begin_ + archive_filter_bytes(archive_.get(), 0);
  for (const std::uint64_t reach : {name_.size() + 128, kFixedBytes + (1 << 17)}) {
    Bytes before(std::min(end, reach));
    file_->read(end - before.size(), before, {});
    for (std::size_t length = kFixedBytes; length <= before.size(); ++length) {
      const ByteSpan header = ByteSpan(before).last(length);
      if (text_of(header).starts_with(kZipMark) &&
          kFixedBytes + load<std::uint16_t>(&header[26]) + load<std::uint16_t>(&header[28]) ==
              length)
        return end - length;
    }
  }
  fail();
}

bool ArchiveReader::is_zip(const fs::path& path) {
  return fs::is_regular_file(path) && text_of(read_head(path, 4)) == kZipMark;
}

bool ArchiveReader::is_tar(const fs::path& path) {
  if (!fs::is_regular_file(path) || is_zip(path)) return false;
  try {
    return ArchiveReader(path).next();
  } catch (const DataError&) {
    return path.extension() == ".tar" || path.extension() == ".tgz" ||
           path.stem().extension() == ".tar";  // reading it says why
  }
}

}  // namespace stoker
