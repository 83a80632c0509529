#include "stats/tally.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/errors.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// Stands in the counts for a box that has no class.
constexpr std::int64_t kNoClass = -1;

/// Classes that share a name are counted together, in the place of the first.
std::vector<NamedCount> named_by_class(std::map<std::int64_t, std::uint64_t> counts,
                                       const Schema& schema) {
  for (std::int64_t label = 0; label < std::ssize(schema.classes); ++label) counts[label] += 0;
  std::vector<NamedCount> named;
  std::map<std::string, std::size_t> places;
  for (const auto& [label, count] : counts) {
    const std::string name = label == kNoClass ? "(no class)" : name_of_class(schema, label);
    const auto [place, is_new] = places.try_emplace(name, named.size());
    if (is_new) named.push_back({name});
    named[place->second].count += count;
  }
  return named;
}

void put_commonest_first(std::vector<NamedCount>& counts) {
  std::ranges::stable_sort(counts, std::greater{}, &NamedCount::count);
}

}  // namespace

void DoublingHistogram::add(double value) {
  const auto whole = static_cast<std::uint64_t>(value > 0 ? std::min(value, 1e18) : 0);
  ++counts_.at(std::bit_width(whole));
}

std::vector<HistogramBin> DoublingHistogram::bins() const {
  std::vector<HistogramBin> bins;
  for (std::size_t i = 0; i < counts_.size(); ++i) {
    const std::uint64_t high = std::uint64_t{1} << i;
    if (!bins.empty() || counts_[i] > 0) bins.push_back({high / 2, high, counts_[i]});
  }
  while (!bins.empty() && bins.back().count == 0) bins.pop_back();
  return bins;
}

void Tally::add(const RecordFacts& facts) {
  const Record& record = facts.record;
  if (const auto label = record.label()) ++records_by_label_[*label];
  if (!facts.format.empty()) {
    ++formats_[facts.format];
    ++sizes_[{record.width, record.height}];
    image_sides_.add(std::min(record.width, record.height));
  }
  if (schema_.find(fields::kBoxes) != nullptr) add_boxes(record);
  for (const auto& [value, pixels] : facts.pixels_by_mask_value) {
    MaskValueCount& count = mask_values_[value];
    count = {value, count.pixels + pixels, count.records + 1};
  }
}

void Tally::add_boxes(const Record& record) {
  const std::size_t count = box_count(record);
  boxes_ += count;
  boxes_per_record_.add(static_cast<double>(count));
  if (count == 0) return;
  const auto edges = record.get<Array>(fields::kBoxes).values<float>();
  const Array* labels =
      record.has(fields::kBoxLabels) ? &record.get<Array>(fields::kBoxLabels) : nullptr;
  const std::int64_t label_of_record = record.label().value_or(kNoClass);
  for (std::size_t box = 0; box < count; ++box) {
    ++boxes_by_label_[labels == nullptr ? label_of_record : labels->integer(box)];
    const double width = edges[4 * box + 2] - edges[4 * box];
    const double height = edges[4 * box + 3] - edges[4 * box + 1];
    box_sides_.add(width > 0 && height > 0 ? std::sqrt(width * height) : 0);
  }
}

Tally::CountsByLabel Tally::counts_of_classes() const {
  if (boxes_ > 0) return boxes_by_label_;
  if (!classes_name_mask_values(schema_)) return records_by_label_;
  CountsByLabel records;
  for (const auto& [value, count] : mask_values_) {
    if (value < schema_.classes.size()) records[value] = count.records;
  }
  return records;
}

void Tally::write_to(DatasetStats& stats) const {
  stats.boxes = boxes_;
  stats.class_counts = named_by_class(counts_of_classes(), schema_);
  for (const auto& [format, count] : formats_) stats.image_formats.push_back({format, count});
  for (const auto& [size, count] : sizes_)
    stats.image_sizes.push_back({cat(size.first, "x", size.second), count});
  put_commonest_first(stats.image_formats);
  put_commonest_first(stats.image_sizes);
  stats.image_sides = image_sides_.bins();
  stats.box_sides = box_sides_.bins();
  stats.boxes_per_record = boxes_per_record_.bins();
  for (const auto& [value, count] : mask_values_) stats.mask_values.push_back(count);
}

}  // namespace stoker
