#include "stoker/writer.h"

#include <unistd.h>

#include <mutex>

#include "base/errors.h"
#include "pack/loose_columns.h"
#include "pack/outputs.h"
#include "pack/record_encoder.h"
#include "store/native_writer.h"

namespace stoker {

struct Writer::Impl {
  Impl(const fs::path& path, Schema schema, const WriterOptions& options, WarningHandler on_warning)
      : path(path),
        on_warning(std::move(on_warning)),
        lmdb(path, options.overwrite),
        file(lmdb, schema_to_store(std::move(schema), options)),
        encoder(file.schema(), options),
        loose(file.schema()) {}

  bool in_own_process() const { return getpid() == process; }

  /// Recursive, so that the warning handler may use the Writer.
  std::unique_lock<std::recursive_mutex> take_turn() {
    if (!in_own_process()) {
      throw UsageError(path.string() +
                       ": a Writer cannot be used after a fork, since its records would be lost; "
                       "add them in the process that made it, or write one part in each process");
    }
    return std::unique_lock(mutex);
  }

  const pid_t process = getpid();
  const fs::path path;
  const WarningHandler on_warning;
  std::recursive_mutex mutex;
  LmdbAppender lmdb;
  NativeWriter file;
  RecordEncoder encoder;
  LooseColumns loose;
};

Writer::Writer(const fs::path& path, Schema schema, const WriterOptions& options)
    : Writer(path, std::move(schema), options, {}) {}

Writer::Writer(const fs::path& path, Schema schema, const WriterOptions& options,
               WarningHandler on_warning) {
  check_options(options);
  check_work_files(path, {});
  impl_ = std::make_unique<Impl>(path, std::move(schema), options, std::move(on_warning));
}
Writer::Writer(Writer&&) noexcept = default;

Writer& Writer::operator=(Writer&& other) noexcept {
  Writer taken(std::move(other));
  impl_.swap(taken.impl_);
  return *this;
}

Writer::~Writer() {
  // In a forked child, the unfinished file is still the parent's.
  if (impl_ && !impl_->in_own_process()) [[maybe_unused]]
    const Impl* abandoned = impl_.release();
}

void Writer::add(Record record) {
  const auto turn = impl_->take_turn();
  const auto place = [&] { return cat("record '", record.key, "'"); };
  std::vector<std::string> warnings;
  Bytes encoded;
  try {
    at_place(place, [&] {
      impl_->encoder.check_image(record, warnings);
      encoded = impl_->encoder.encode(record);
    });
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(cat(impl_->path.string(), ": ", place()));
  }
  // First, so that a handler that throws leaves the record out.
  for (const std::string& warning : warnings) warn(impl_->on_warning, cat(place(), ": ", warning));
  impl_->file.add(std::move(encoded));
  impl_->loose.see(record);
}

std::size_t Writer::size() const {
  const auto turn = impl_->take_turn();
  return impl_->file.records();
}

void Writer::commit() {
  const auto turn = impl_->take_turn();
  impl_->file.finish();
  for (const std::string& name : impl_->loose.names()) {
    warn(
        impl_->on_warning,
        cat(impl_->path.string(), ": the field '", name,
            "' has one value per box in every record, but will not follow steps that remove or add "
            "boxes; if it belongs to the boxes, declare its Field with per_box set"));
  }
}

}  // namespace stoker
