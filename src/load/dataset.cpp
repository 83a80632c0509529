#include "stoker/dataset.h"

#include "base/errors.h"
#include "codec/decoder.h"
#include "codec/jpeg_turbo.h"
#include "foreign/foreign_reader.h"
#include "load/dataset_impl.h"
#include "store/native_reader.h"
#include "store/schema_rules.h"

namespace stoker {
namespace {

fs::path data_file(const fs::path& path) {
  std::error_code unreadable;  // opening the file reports it
  if (!fs::is_directory(path, unreadable)) return path;
  if (!fs::exists(path / "data.mdb", unreadable)) {
    throw DataError("it is a folder, not a dataset; pack it with folder2lmdb first");
  }
  return path / "data.mdb";
}

std::unique_ptr<Reader> open_reader(const fs::path& file, const OpenOptions& options) {
  auto tree = std::make_unique<LmdbTree>(file);
  if (!NativeReader::recognizes(*tree)) return open_foreign(std::move(tree), file, options);
  if (!options.split.empty()) throw UsageError(file.string() + ": a Stoker dataset has no splits");
  return std::make_unique<NativeReader>(std::move(tree));
}

/// With its size, which other tools do not store.
Record whole_record(const RecordView& view) {
  Record record = view.to_record(true);
  if (record.width == 0 && record.has(fields::kImage)) {
    const ImageShape shape = read_shape(view.image);
    record.width = shape.upright_width();
    record.height = shape.upright_height();
  }
  return record;
}

template <class Work>
decltype(auto) in_file(const fs::path& path, const Work& work) {
  return at_place([&] { return path.string(); }, work);
}

}  // namespace

Dataset::Impl::Impl(const fs::path& path, const OpenOptions& options)
    : path_(path), reader_(open_reader(data_file(path), options)) {}

std::string Dataset::Impl::place(std::size_t index, std::string_view key) const {
  return cat(path_.string(), ": record ", index, key.empty() ? "" : cat(" (", key, ")"));
}

void Dataset::Impl::check_index(std::size_t index) const {
  if (index >= reader_->size()) {
    throw UsageError(
        cat(path_.string(), ": there is no record ", index, " among its ", reader_->size()));
  }
}

void Dataset::Impl::prefetch_leaf(std::size_t index) const {
  try {
    reader_->prefetch_leaf(index);
  } catch (const DataError&) {
    return;
  }
}

std::size_t Dataset::Impl::prefetch_record(std::size_t index) const {
  try {
    return reader_->prefetch_record(index);
  } catch (const DataError&) {
    return 0;
  }
}

Dataset Dataset::open(const fs::path& path, const OpenOptions& options) {
  return Dataset(in_file(path, [&] { return std::make_shared<const Impl>(path, options); }));
}

std::size_t Dataset::size() const { return impl_->reader().size(); }
const Schema& Dataset::schema() const { return impl_->reader().schema(); }
const DatasetInfo& Dataset::info() const { return impl_->reader().info(); }
const fs::path& Dataset::path() const { return impl_->path(); }
void Dataset::evict() const { impl_->reader().file().evict(); }

Record Dataset::get(std::size_t index) const {
  RecordBuffer buffer;
  return impl_->with_record(index, buffer, whole_record);
}

Record Dataset::get(std::string_view key) const {
  const auto index = find(key);
  if (!index) throw UsageError(cat(path().string(), ": no record has the key '", key, "'"));
  return get(*index);
}

std::optional<std::size_t> Dataset::find(std::string_view key) const {
  return in_file(path(), [&] { return impl_->reader().find(key); });
}

RecordInfo Dataset::record_info(std::size_t index) const {
  impl_->check_index(index);
  if (const auto known = in_file(path(), [&] { return impl_->reader().record_info(index); }))
    return *known;
  RecordBuffer buffer;
  const Record record = impl_->with_record(index, buffer, whole_record);
  return {record.width, record.height, buffer.view.label,
          static_cast<std::uint32_t>(buffer.converted.size())};
}

void Dataset::prefetch(std::span<const std::size_t> indices) const {
  for (const std::size_t index : indices) impl_->prefetch_leaf(index);
  for (const std::size_t index : indices) impl_->prefetch_record(index);
}

std::size_t Dataset::verify(const WarningHandler& report) const {
  std::size_t faults = 0;
  const auto check = [&](const auto& work) {
    try {
      work();
    } catch (const DataError& error) {
      ++faults;
      warn(report, error.what());
    }
  };
  check([&] { in_file(path(), [&] { impl_->reader().verify_tables(); }); });

  RecordBuffer buffer;
  Decoder decoder;
  const auto check_view = [&](const RecordView& view) {
    check_record(view.to_record(true), schema());
    if (schema().find(fields::kImage) == nullptr) return;
    const ImageShape& shape = decoder.open(view.image, view.seek_index);
    if (view.width != 0 &&
        (shape.upright_width() != view.width || shape.upright_height() != view.height)) {
      throw DataError("its stored size is not its image's; pack the dataset again");
    }
    if (decoder.jpeg() != nullptr && view.seek_index.empty()) return check_with_libjpeg(view.image);
    const Sampling sampling = decoder.sampling(8);
    decoder.decode(sampling, {0, 0, sampling.width, sampling.height});
  };
  constexpr std::size_t kAhead = 32;
  for (std::size_t index = 0; index < size(); ++index) {
    if (index + kAhead < size()) impl_->prefetch_record(index + kAhead);
    check([&] { impl_->with_record(index, buffer, check_view); });
  }
  return faults;
}

}  // namespace stoker
