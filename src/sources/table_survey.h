#pragma once

// What the survey of a table has found. A plan keeps it, so that a shard needs no survey of its own
// and reads only its share.

#include "sources/column_survey.h"
#include "sources/pixel_arrays.h"

namespace stoker {

/// The places in a table's files at which a pass can start. Each starts a section.
class TableSections {
 public:
  struct Section {
    std::uint32_t file = 0;
    /// As RawRow has it.
    std::uint64_t start = 0;
    /// This many records come before it.
    std::uint64_t first = 0;
  };

  /// Show it each row, with the number of records before that.
  void see(const RawRow& row, std::uint64_t records);
  /// The section that holds this record.
  std::vector<Section>::const_iterator holding(std::uint64_t record) const;

  std::vector<Section> all;

 private:
  /// Sections of one file have at least so many records. It grows, so that the plan stays small.
  std::uint64_t shortest_ = 1;
};

struct TableSurvey {
  struct Column {
    std::string name;
    Field field;
    bool has_values = false;
    /// These are as in ColumnFacts. Only a column of labels keeps its values.
    bool has_text = false;
    std::size_t longest_list = 0;
    std::uint64_t lengths = 0;
    std::uint64_t box_counts = 0;
    std::vector<std::string> values{};
  };

  std::size_t rows = 0;
  std::size_t records = 0;
  std::vector<Column> columns{};
  ClassNames class_names{};
  PixelScale scale = PixelScale::AsGiven;
  /// Whether the rows only name their images, and so are quick to pass over.
  bool has_paths = false;
  /// A hash of the rows' keys and paths, in their order.
  std::uint64_t names = 0;
  /// For each of the plan's files, as mark_of() gives it.
  std::vector<std::uint32_t> marks{};
  TableSections sections{};

  /// Gives nothing if the plan has none, or has been edited in a way that could change it.
  static std::optional<TableSurvey> in(const SourcePlan& plan);
  void store_in(SourcePlan& plan) const;

  /// A hash of a file's size and of its start, which stays the same in a copy.
  static std::uint32_t mark_of(const FileIndex& files, const fs::path& file);

  void take_columns(const ColumnSurvey& survey, const SourcePlan& plan);
  void give_columns(ColumnSurvey& survey) const;

  /// Reads only these records of the plan's files. `is_record` tells them from other splits' rows.
  /// It throws DataError if a file has changed.
  RowReader read(const PackRequest& request, const SourcePlan& plan, Runs runs,
                 std::function<bool(const RawRow&)> is_record) const;
};

}  // namespace stoker
