#include "stoker/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.h"
#include "base/permutation.h"
#include "base/streams.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/sample_files.h"
#include "dataset/dataset_impl.h"
#include "dataset/part_paths.h"
#include "dataset/records.h"
#include "record/layers.h"
#include "record/mask.h"
#include "storage/fetched_file.h"

namespace stoker {

Record sized_record(const RecordView& view, bool with_image) {
  Record record = view.to_record(with_image);
  if (record.width == 0 && view.image.front().data() != nullptr) {
    const ImageShape shape = read_shape(view.image);
    record.width = shape.upright_width();
    record.height = shape.upright_height();
  }
  return record;
}

Dataset::Impl::Impl(fs::path path, std::vector<Part> parts, std::shared_ptr<const NumberList> picks,
                    std::vector<std::int64_t> given_labels)
    : path_(std::move(path)),
      parts_(std::move(parts)),
      picks_(std::move(picks)),
      given_labels_(std::move(given_labels)),
      schema_(join_parts(parts_)),
      info_(parts_[0].reader->info()) {
  size_ = picks_ ? picks_->size() : stored_records();
  for (const Part& part : std::span(parts_).subspan(1)) {
    const DatasetInfo& other = part.reader->info();
    info_ = {other.layout == info_.layout ? info_.layout : "mixed",
             std::max(info_.format_version, other.format_version),
             info_.file_bytes + other.file_bytes,
             info_.indexed + other.indexed,
             Random{info_.fingerprint, other.fingerprint}.bits(),
             parts_.size()};
  }
  if (!picks_) return;
  for (const std::size_t pick : picks_->all())
    info_.fingerprint = Random{info_.fingerprint, pick}.bits();
}

Dataset Dataset::Impl::open(std::unique_ptr<RandomAccessFile> file, const fs::path& path,
                            const OpenOptions& options) {
  const Part part{path,
                  in_file(path, [&] { return open_reader(std::move(file), path, options, {}); })};
  return Dataset(std::make_shared<const Impl>(path, std::vector{part}));
}

const RecordView& Dataset::Impl::read(std::size_t index, RecordBuffer& buffer,
                                      ReadContext context) const {
  const auto [part, number] = locate(index);
  context.record = number;
  part->reader->read_with_retry(number, buffer, context);
  give_labels(index, *part, buffer.view);
  return buffer.view;
}

void Dataset::Impl::give_labels(std::size_t index, const Part& part, RecordView& view) const {
  view.new_labels = part.labels();
  view.label = label_of(index, part, view.label);
  view.label_is_given = part.has_given_labels;
}

void Dataset::Impl::rethrow_for_record(std::size_t index, const RecordBuffer& buffer) const {
  try {
    throw;
  } catch (const DataError& error) {
    throw_with_prefix(describe_record(index, buffer.view.key), error);
  } catch (const OutOfMemory&) {
    throw;  // it names another record, which was read for this one
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(describe_record(index, buffer.view.key));
  }
}

std::string Dataset::Impl::describe_record(std::size_t index, std::string_view key) const {
  const auto [part, number] = locate(index);
  return cat(part->path.string(), ": record ", number, key.empty() ? "" : cat(" (", key, ")"));
}

std::pair<const Part*, std::size_t> Dataset::Impl::locate(std::size_t index) const {
  if (index >= size_)
    throw UsageError(cat(path_.string(), ": there is no record ", index, " among its ", size_));
  index = stored_index(index);
  const Part& part = *std::prev(std::ranges::upper_bound(parts_, index, {}, &Part::first));
  return {&part, index - part.first};
}

std::int64_t Dataset::Impl::label_of(std::size_t index, const Part& part,
                                     std::int64_t stored) const {
  if (!part.has_given_labels) return relabelled(stored, part.labels());
  return relabelled(given_labels_[index], entries_of(part.given_to_joined));
}

std::vector<Dataset> Dataset::Impl::open(const std::vector<fs::path>& paths,
                                         const OpenOptions& options) {
  check_read_timeout(options.read_timeout);
  std::vector<fs::path> files;
  std::vector<std::size_t> counts;
  for (const fs::path& path : paths) {
    const std::vector<fs::path> own =
        in_file(shown(path), [&] { return list_parts(path, storage_options(path, options)); });
    counts.push_back(own.size());
    files.insert(files.end(), own.begin(), own.end());
    if (own.empty()) files.push_back(path);
  }
  const auto named = [](const fs::path& path, std::vector<Part> parts) {
    return Dataset(std::make_shared<const Impl>(shown(path), std::move(parts)));
  };
  std::vector<std::vector<Part>> opened = open_parts(files, options);
  std::vector<Dataset> datasets;
  for (std::size_t i = 0, next = 0; i < paths.size(); ++i) {
    std::vector<Dataset> own;
    for (const std::size_t end = next + std::max<std::size_t>(counts[i], 1); next < end; ++next)
      own.push_back(named(files[next], std::move(opened[next])));
    datasets.push_back(counts[i] == 0 ? own[0] : named(paths[i], concat(own).impl_->parts_));
  }
  return datasets;
}

std::vector<Dataset> open_datasets(const std::vector<fs::path>& paths, const OpenOptions& options) {
  return Dataset::Impl::open(paths, options);
}

Dataset Dataset::open(const fs::path& path, const OpenOptions& options) {
  return Impl::open(std::vector{path}, options)[0];
}

Dataset Dataset::concat(const std::vector<Dataset>& datasets) {
  if (datasets.empty()) throw UsageError("concat needs at least one dataset");
  // Only a shard that was opened by itself has yet to find its place.
  std::vector<const Part*> lone(datasets.size());
  for (std::size_t i = 0; i < datasets.size(); ++i) {
    const Impl& impl = *datasets[i].impl_;
    if (impl.info_.shards > 1 && !impl.picks_) lone[i] = impl.parts_.data();
  }
  const bool picked = std::ranges::any_of(
      datasets, [](const Dataset& one) { return one.impl_->picks_ != nullptr; });
  std::size_t all_stored = 0;
  for (const Dataset& one : datasets) all_stored += one.impl_->stored_records();
  const auto picks = picked ? std::make_shared<NumberList>(all_stored) : nullptr;
  std::vector<Part> parts;
  std::vector<std::int64_t> given_labels;
  std::size_t stored = 0;
  std::size_t records = 0;
  for (const std::size_t i : shard_order(lone)) {
    const Impl& impl = *datasets[i].impl_;
    parts.insert(parts.end(), impl.parts_.begin(), impl.parts_.end());
    if (picked) {
      for (std::size_t j = 0; j < impl.size_; ++j) picks->push_back(stored + impl.stored_index(j));
    }
    if (!impl.given_labels_.empty()) {
      given_labels.resize(records);
      given_labels.insert(given_labels.end(), impl.given_labels_.begin(), impl.given_labels_.end());
    }
    stored += impl.stored_records();
    records += impl.size_;
  }
  if (!given_labels.empty()) given_labels.resize(records);
  const std::string name = datasets[0].path().string() +
                           (datasets.size() > 1 ? cat(" and ", datasets.size() - 1, " more") : "");
  return Dataset(
      std::make_shared<const Impl>(name, std::move(parts), picks, std::move(given_labels)));
}

Dataset Dataset::subset(const std::vector<std::size_t>& indices) const {
  std::vector<std::int64_t> given_labels;
  const auto picks = std::make_shared<NumberList>(impl_->stored_records());
  picks->reserve(indices.size());
  for (const std::size_t index : indices) {
    const auto [part, number] = impl_->locate(index);
    if (!impl_->given_labels_.empty()) given_labels.push_back(impl_->given_labels_[index]);
    picks->push_back(part->first + number);
  }
  return Dataset(
      std::make_shared<const Impl>(path(), impl_->parts_, picks, std::move(given_labels)));
}

std::vector<Dataset> Dataset::split(const std::vector<double>& shares, std::uint64_t seed) const {
  if (!std::ranges::all_of(shares, [](double share) { return share >= 0; }) ||
      std::accumulate(shares.begin(), shares.end(), 0.0) > 1 + 1e-9) {
    throw UsageError("the shares of a split must not be negative, and add up to at most 1");
  }
  const std::vector<Sequence> wholes = sequences();
  const std::size_t units = wholes.empty() ? size() : wholes.size();
  const Permutation permutation(units, {seed, stream::kSplit});
  std::vector<Dataset> subsets;
  std::size_t taken = 0;
  double sum = 0;
  for (const double share : shares) {
    sum += share;
    const auto end = std::min<std::size_t>(std::llround(sum * static_cast<double>(units)), units);
    std::vector<std::size_t> indices;
    for (; taken < end; ++taken) {
      const std::size_t unit = permutation(taken);
      const Sequence whole = wholes.empty() ? Sequence{unit, 1} : wholes[unit];
      for (std::size_t i = 0; i < whole.length; ++i) indices.push_back(whole.first + i);
    }
    std::ranges::sort(indices);
    subsets.push_back(subset(indices));
  }
  return subsets;
}

std::vector<Sequence> Dataset::sequences() const {
  std::vector<Sequence> stored;
  if (schema().sequence.empty()) return stored;
  for (const Part& part : impl_->parts_) part.reader->open_ahead();
  for (const Part& part : impl_->parts_) {
    for (const Sequence& one : in_file(part.path, [&] { return part.reader->sequences(); }))
      stored.push_back({part.first + one.first, one.length, one.fps});
  }
  const auto& picks = impl_->picks_;
  if (!picks || stored.empty()) return stored;
  std::vector<Sequence> picked;
  std::size_t end = 0;
  for (std::size_t index = 0; index < picks->size(); ++index) {
    const std::size_t pick = (*picks)[index];
    if (pick >= end || pick != (*picks)[index - 1] + 1) {
      const Sequence& home = *(std::ranges::upper_bound(stored, pick, {}, &Sequence::first) - 1);
      picked.push_back({index, 0, home.fps});
      end = home.first + home.length;
    }
    ++picked.back().length;
  }
  return picked;
}

std::size_t Dataset::size() const { return impl_->size_; }
const Schema& Dataset::schema() const& { return *impl_->schema_; }
const DatasetInfo& Dataset::info() const& { return impl_->info_; }
const fs::path& Dataset::path() const& { return impl_->path_; }

void Dataset::Impl::evict() const {
  for (const Part& part : parts_) {
    if (part.reader->is_open() || !is_url(part.path))
      in_file(part.path, [&] { part.reader->file().evict(); });
  }
}

Record Dataset::get(std::size_t index) const {
  RecordBuffer buffer;
  return impl_->with_record(index, buffer, [](const RecordView& view) {
    Record record = sized_record(view, true);
    for (const RecordView::Entry& entry : view.entries) {
      if (is_picture(*entry.field))
        turn_tiles_into_file(std::get<Bytes>(record.fields[entry.field->name]));
    }
    return record;
  });
}

Record stored_record(const Dataset& dataset, std::size_t index, bool with_image) {
  RecordBuffer buffer;
  return impl_of(dataset).with_record(
      index, buffer, [&](const RecordView& view) { return sized_record(view, with_image); });
}

Record delivered_record(const Dataset& dataset, std::size_t index) {
  const ValueSurvey& values = impl_of(dataset).values();
  values.check_options({});
  RecordBuffer buffer;
  Record record = impl_of(dataset).with_record(index, buffer, [&](const RecordView& view) {
    // The other formats have 8 bits, or no header that can be read by itself.
    constexpr std::array kFormats{ImageFormat::Png, ImageFormat::Pnm, ImageFormat::Tiff,
                                  ImageFormat::Tiles};
    if (std::ranges::count(kFormats, identify(view.image.front())) > 0) {
      Decoder decoder;
      decoder.open(view.image);
      values.check_image(decoder, {});
    }
    return sized_record(view, true);
  });
  if (record.has(fields::kSegmentation) && values.has_white_foreground()) {
    for (Mask& mask : std::get<std::vector<Mask>>(record.fields[fields::kSegmentation]))
      mask = as_two_classes(std::move(mask), dataset.path());
  }
  return record;
}

Record Dataset::get(std::string_view key) const {
  const auto index = find(key);
  if (!index) throw UsageError(cat(path().string(), ": no record has the key '", key, "'"));
  return get(*index);
}

std::optional<std::size_t> Dataset::find(std::string_view key) const {
  std::vector<std::size_t> stored;
  for (const Part& part : impl_->parts_) part.reader->open_ahead();
  for (const Part& part : impl_->parts_) {
    std::size_t from = 0;
    while (const auto found = in_file(part.path, [&] { return part.reader->find(key, from); })) {
      if (!impl_->picks_) return part.first + *found;
      stored.push_back(part.first + *found);
      from = *found + 1;
    }
  }
  for (std::size_t index = 0; !stored.empty() && index < size(); ++index) {
    if (std::ranges::count(stored, impl_->stored_index(index)) > 0) return index;
  }
  return std::nullopt;
}

}  // namespace stoker
