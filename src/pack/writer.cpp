#include "stoker/writer.h"

#include "base/errors.h"
#include "pack/preparer.h"
#include "store/native_writer.h"

namespace stoker {

struct Writer::Impl {
  Impl(const fs::path& path, Schema schema, const WriterOptions& options)
      : lmdb(path, options.overwrite),
        file(lmdb, std::move(schema)),
        preparer(file.schema(), options) {}

  LmdbAppender lmdb;
  NativeWriter file;
  Preparer preparer;
};

Writer::Writer(const fs::path& path, Schema schema, const WriterOptions& options) {
  check_options(options);
  impl_ = std::make_unique<Impl>(path, std::move(schema), options);
}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

void Writer::add(Record record) {
  const auto place = [&] { return cat("record '", record.key, "'"); };
  std::vector<std::string> warnings;
  impl_->file.add(at_place(place, [&] {
    impl_->preparer.check_image(record, warnings);
    return impl_->preparer.encode(record);
  }));
  for (const std::string& warning : warnings) warn({}, cat(place(), ": ", warning));
}

std::size_t Writer::size() const { return impl_->file.records(); }

void Writer::commit() { impl_->file.finish(); }

}  // namespace stoker
