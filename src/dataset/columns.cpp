// What a dataset says of all its records at once, without decoding an image.

#include <algorithm>
#include <numeric>

#include "base/errors.h"
#include "dataset/dataset_impl.h"
#include "dataset/field_scan.h"
#include "dataset/records.h"
#include "dataset/scan.h"
#include "record/layers.h"
#include "store/native_layout.h"

namespace stoker {
namespace {

using Column = std::vector<std::optional<Value>>;

/// The entries of a part's catalogue from `first` on; none if it has none.
std::vector<RecordInfo> entries_from(const Part& part, std::size_t first) {
  return in_file(part.path, [&] { return part.reader->catalogue(first); });
}

/// Asks for the catalogues of all parts at once, unless only a few records are wanted of them.
void prefetch_catalogues(const Dataset& dataset) {
  if (dataset.size() < impl_of(dataset).stored_records() / native::kChunk) return;
  for (const Part& part : impl_of(dataset).parts())
    in_file(part.path, [&] { part.reader->prefetch_catalogue(); });
}

void check_column_name(const Dataset& dataset, std::string_view name) {
  std::vector<std::string_view> names{"key"};
  for (const Field& field : dataset.schema().fields) {
    if (field.name == fields::kImage) {
      names.insert(names.end(), {"width", "height"});
    } else if (!is_picture(field)) {
      names.push_back(field.name);
    }
  }
  if (std::ranges::count(names, name) > 0) return;
  const bool is_image = dataset.schema().find(name) != nullptr;
  throw UsageError(cat(dataset.path().string(),
                       is_image ? ": images are read record by record, so" : ":",
                       " it has no column '", name, "'; its columns are ", join(names)));
}

Column column_of_field(const Dataset& dataset, std::string_view name) {
  Column column(dataset.size());
  FieldScan scan(dataset, [&](const Field& field) { return field.name == name; }, false);
  for (std::size_t index = 0; index < column.size(); ++index)
    column[index] = scan.value(index, name);
  return column;
}

}  // namespace

std::map<const Part*, Dataset::Impl::Share> Dataset::Impl::shares() const {
  std::map<const Part*, Share> shares;
  for (std::size_t index = 0; index < size_; ++index) {
    const auto [part, number] = locate(index);
    Share& share = shares[part];
    share.indices.push_back(index);
    share.numbers.push_back(number);
  }
  return shares;
}

RecordInfo Dataset::Impl::record_info(std::size_t index) const {
  const auto [part, number] = locate(index);
  if (auto known = entries_from(*part, number); !known.empty()) {
    known[0].label = label_of(index, *part, known[0].label);
    return known[0];
  }
  RecordBuffer buffer;
  const Record record =
      with_record(index, buffer, [](const RecordView& view) { return sized_record(view, false); });
  return {record.width, record.height, buffer.view.label,
          static_cast<std::uint32_t>(buffer.converted.size())};
}

std::pair<std::int64_t, std::int64_t> Dataset::Impl::labels_near(std::size_t index) const {
  // With fewer parts, their listed labels would be too small a sample.
  constexpr std::size_t kManyParts = 64;
  std::vector<std::int64_t> listed;
  if (!picks_ && given_labels_.empty() && parts_.size() >= kManyParts) {
    for (const Part* part : {locate(index).first, locate(index + 1).first}) {
      for (const std::int64_t label : part->reader->listed_labels())
        listed.push_back(relabelled(label, part->labels()));
    }
  }
  if (listed.size() >= 2) return {listed[0], listed[1]};
  return {record_info(index).label, record_info(index + 1).label};
}

void for_each_entry(const Dataset& dataset,
                    const std::function<void(std::size_t, const RecordInfo&)>& visit) {
  const Dataset::Impl& impl = impl_of(dataset);
  prefetch_catalogues(dataset);
  // In stored order, so that each chunk of a catalogue is read once.
  std::vector<std::size_t> indices(impl.is_in_stored_order() ? 0 : dataset.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::sort(indices, {}, [&](std::size_t index) { return impl.stored_index(index); });
  std::vector<RecordInfo> chunk;
  std::pair<const Part*, std::size_t> start{};
  Scan scan = indices.empty() ? Scan(dataset) : Scan(dataset, indices);
  for (std::size_t place = 0; place < dataset.size(); ++place) {
    const std::size_t index = indices.empty() ? place : indices[place];
    const auto [part, number] = impl.locate(index);
    if (part != start.first || number - start.second >= chunk.size()) {
      start = {part, number};
      chunk = entries_from(*part, number);
    }
    if (chunk.empty()) {
      visit(index, impl.record_info(scan.visit(place)));
      continue;
    }
    RecordInfo entry = chunk[number - start.second];
    entry.label = impl.label_of(index, *part, entry.label);
    visit(index, entry);
  }
}

std::vector<RecordInfo> Dataset::catalogue() const {
  std::vector<RecordInfo> all(size());
  for_each_entry(*this, [&](std::size_t index, const RecordInfo& entry) { all[index] = entry; });
  return all;
}

std::vector<std::int64_t> Dataset::labels() const {
  std::vector<std::int64_t> labels(size(), -1);
  if (schema().find(fields::kLabel) == nullptr) return labels;
  if (info().layout == "stoker") {
    for_each_entry(*this,
                   [&](std::size_t index, const RecordInfo& one) { labels[index] = one.label; });
    return labels;
  }
  prefetch_catalogues(*this);
  for (const auto& entry : impl_->shares()) {
    const Part& part = *entry.first;
    const Impl::Share& share = entry.second;
    std::vector<std::int64_t> stored(share.numbers.size());
    if (!part.has_given_labels)
      stored = in_file(part.path, [&] { return part.reader->labels(share.numbers); });
    for (std::size_t i = 0; i < stored.size(); ++i)
      labels[share.indices[i]] = impl_->label_of(share.indices[i], part, stored[i]);
  }
  return labels;
}

std::vector<std::string> Dataset::keys() const {
  std::vector<std::string> keys(size());
  for (const Part& part : impl_->parts_) part.reader->open_ahead();
  FieldScan scan(*this, [](const Field& /*field*/) { return false; }, true);
  for (const auto& entry : impl_->shares()) {
    const Part& part = *entry.first;
    Impl::Share unlisted;
    in_file(part.path, [&] {
      for (const std::size_t index : entry.second.indices) {
        if (scan.read_columns(index)) {
          keys[index] = scan.view().key;
          continue;
        }
        unlisted.indices.push_back(index);
        unlisted.numbers.push_back(impl_->locate(index).second);
      }
      auto stored = part.reader->keys(unlisted.numbers);
      for (std::size_t i = 0; i < stored.size(); ++i)
        keys[unlisted.indices[i]] = std::move(stored[i]);
    });
  }
  return keys;
}

Column Dataset::column(std::string_view name) const {
  check_column_name(*this, name);
  Column column;
  if (name == "key") {
    for (std::string& key : keys()) column.emplace_back(std::move(key));
  } else if (name == fields::kLabel) {
    for (const std::int64_t label : labels()) column.emplace_back(Array::scalar(label));
  } else if (name == "width" || name == "height") {
    for (const RecordInfo& entry : catalogue())
      column.emplace_back(
          Array::scalar<std::int64_t>(name == "width" ? entry.width : entry.height));
  } else {
    column = column_of_field(*this, name);
  }
  return column;
}

}  // namespace stoker
