#pragma once

#include <array>
#include <map>

#include "stats/record_facts.h"
#include "stoker/stats.h"

namespace stoker {

/// Counts values in bins that start at 0, 1, 2, 4, 8 and so on.
class DoublingHistogram {
 public:
  /// What is negative, or no number, counts as 0.
  void add(double value);
  /// Returns the bins from the first that is used to the last.
  std::vector<HistogramBin> bins() const;

 private:
  std::array<std::uint64_t, 64> counts_{};
};

/// Adds up the counts of DatasetStats. Its memory grows only with the number of different values.
class Tally {
 public:
  explicit Tally(const Schema& schema) : schema_(schema) {}

  void add(const RecordFacts& facts);
  /// Fills in all but the number of records, the problems and the notes.
  void write_to(DatasetStats& stats) const;

 private:
  using CountsByLabel = std::map<std::int64_t, std::uint64_t>;

  void add_boxes(const Record& record);
  CountsByLabel counts_of_classes() const;

  const Schema& schema_;
  std::uint64_t boxes_ = 0;
  CountsByLabel boxes_by_label_;
  CountsByLabel records_by_label_;
  std::map<std::string, std::uint64_t> formats_;
  std::map<std::pair<int, int>, std::uint64_t> sizes_;
  DoublingHistogram image_sides_;
  DoublingHistogram box_sides_;
  DoublingHistogram boxes_per_record_;
  std::map<std::uint32_t, MaskValueCount> mask_values_;
};

}  // namespace stoker
