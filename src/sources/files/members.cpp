#include "sources/files/members.h"

#include <unistd.h>

#include <fstream>

#include "base/bytes.h"
#include "base/errors.h"
#include "codec/sample_files.h"
#include "dataset/records.h"
#include "sources/files/archive_reader.h"
#include "sources/files/layer_files.h"
#include "stoker/dataset.h"
#include "storage/spool.h"
#include "store/record_format.h"

namespace stoker {
namespace {

using MemberReader = std::function<Bytes(const Member&)>;

/// An open file, and the function that reads members from it.
struct Container {
  std::shared_ptr<std::shared_ptr<const File>> file =
      std::make_shared<std::shared_ptr<const File>>();
  std::shared_ptr<const MemberReader> read =
      std::make_shared<const MemberReader>([file = file](const Member& member) {
        if (member.size > kMaxRecordBytes) throw BadData("it is past the limit of 2 GiB; split it");
        Bytes bytes(member.size);
        (*file)->read(member.offset, bytes, {});
        return bytes;
      });
};

class ArchiveLister {
 public:
  ArchiveLister(const fs::path& path, const fs::path& scratch, const MemberVisitor& visit)
      : path_(path),
        spool_(scratch, "unpack the archive",
               "make room, or unpack it yourself and pack the folder"),
        visit_(visit) {
    ArchiveReader archive(path);
    *own_.file = std::make_shared<const File>(path);
    if (ArchiveReader::is_zip(path)) unzip_ = unzipper();
    list(archive, own_, "");
    *spooled_.file = spool_.file();
  }

 private:
  /// Returns where the archive's present file starts in the spool.
  std::uint64_t unpack(ArchiveReader& archive) {
    const std::uint64_t begin = spool_.size();
    buffer_.resize(1 << 18);
    spool_.add({});
    for (ByteSpan piece; !(piece = archive.read_piece(buffer_)).empty();) spool_.add(piece);
    return begin;
  }

  std::shared_ptr<const MemberReader> unzipper() const {
    return std::make_shared<const MemberReader>(
        [name = path_.string(), file = *own_.file](const Member& member) {
          ArchiveReader one(name, file, member.offset, file->size());
          if (!one.next() || member.size > kMaxRecordBytes)
            throw BadData("it is damaged, or past the limit of 2 GiB; check it");
          // Only the zip's directory need say how long a file is.
          Bytes bytes(member.size + 1);
          bytes.resize(one.read_piece(bytes).size());
          if (bytes.size() != member.size) throw BadData("the zip is damaged; copy it again");
          return bytes;
        });
  }

  void list(ArchiveReader& archive, const Container& within, const std::string& folder) {
    while (archive.next()) {
      const std::string name = folder + archive.name();
      const bool is_inner = folder.empty() && name.ends_with(".tar");
      if (unzip_ && folder.empty() && !is_inner) {
        visit_(name, {archive.zip_header(), archive.size(), unzip_});
        continue;
      }
      const std::optional<std::uint64_t> lying = archive.offset();
      const Container& container = lying ? within : spooled_;
      const std::uint64_t offset = lying ? *lying : unpack(archive);
      if (!is_inner) {
        visit_(name, {offset, archive.size(), container.read});
        continue;
      }
      ArchiveReader inner(cat(path_.string(), ": ", name), lying ? *own_.file : spool_.file(),
                          offset, offset + archive.size());
      inner.share_limit_of(archive);
      list(inner, container, name.substr(0, name.size() - 4) + "/");
    }
  }

  fs::path path_;
  Spool spool_;
  Bytes buffer_;
  const MemberVisitor& visit_;
  Container own_;
  Container spooled_;
  std::shared_ptr<const MemberReader> unzip_;
};

}  // namespace

void list_archive(const fs::path& archive, const fs::path& scratch, const MemberVisitor& visit) {
  const ArchiveLister lister(archive, scratch, visit);
}

void list_dataset(const fs::path& path, const WarningHandler& on_warning,
                  const MemberVisitor& visit) {
  const Dataset dataset = Dataset::open(path, {.on_warning = on_warning});
  if (dataset.schema().find(fields::kImage) == nullptr) return;
  const auto read = std::make_shared<const MemberReader>([dataset](const Member& member) {
    Bytes file = stored_record(dataset, member.offset, true).image();
    restore_jpeg(file);
    return file;
  });
  std::uint64_t index = 0;
  for (const std::string& key : dataset.keys())
    visit(has_layer_extension(key) ? key : key + ".png", {index++, 0, read});
}

}  // namespace stoker
