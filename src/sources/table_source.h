#pragma once

// Any table as a source. A dataset's fields and classes must be known before its first record is
// written, and the rows alone can tell them. Where it is cheap, all rows are surveyed first,
// without their pictures. Otherwise the first rows are held in memory and stand for the rest, and
// each later row is checked against what they have shown. A shard takes the survey from its plan.

#include "sources/mapper.h"
#include "sources/table_survey.h"

namespace stoker {

class TableSource final : public Source {
 public:
  TableSource(const PackRequest& request, SourcePlan plan);

  /// Says what the columns that the plan lacks so far are expected to be.
  ColumnSurvey::Hints hints = [](std::string_view /*column*/) { return Role::Field; };

  /// The first sound rows. They last as long as the arena, until the first record is read.
  std::vector<Row> first_rows(Arena& arena) const;
  /// The names of the classes that the table or its description gives a column, or null.
  const std::vector<std::string>* class_names_of(std::string_view column) const;

  /// It may be run again once the plan gathers rows.
  void survey() override;
  const ColumnSurvey& facts() const { return survey_; }
  bool has_seen_all() const { return has_seen_all_; }
  /// Whether two rows name one image.
  bool repeats_images() const { return repeats_images_; }
  /// Gives the class list the labels in the plan's columns of labels.
  void see_labels();

  std::vector<std::uint64_t> cuts() const override;
  std::uint64_t fingerprint() const override { return fingerprint_; }

 private:
  using Sample = std::span<const RawRow>;

  bool hold_another(std::size_t most_bytes);
  Row parse(const RawRow& raw, Arena& arena) const;
  Row join_rows(Sample rows, Arena& arena, std::string& place) const;
  void gather_rows();
  /// Returns whether the sample is in the plan's split.
  bool is_in_split(const Row& row);
  void see(Sample rows);
  void survey_rows(Rereading rereading);
  void survey_all();
  void take_planned_survey();
  void look_at_pixels();
  bool has_other_splits() const { return !split_column_.empty() || plan_.split_by_folders; }

  void declare_fields() override;
  bool read(SourceItem& item) override;
  bool read_only(const Runs& runs) override;

  Table table_;
  RowReader rest_;
  ClassNames class_names_;
  std::deque<RawRow> held_;
  std::size_t held_bytes_ = 0;
  /// If the plan gathers rows, this has all of them.
  std::deque<std::vector<RawRow>> groups_;

  /// The role of each of the plan's columns, and the names of three of those.
  std::map<std::string, Role, std::less<>> roles_;
  std::string image_column_;
  std::string key_column_;
  std::string split_column_;
  ColumnSurvey survey_;
  std::vector<std::size_t> image_hashes_;
  std::string first_problem_;
  bool has_whole_boxes_ = false;
  bool has_seen_all_ = false;
  bool repeats_images_ = false;
  std::optional<Mapper> mapper_;
  TableSurvey found_;
  /// Whether that is the plan's. For a program's rows, it is then of a sample.
  bool is_survey_planned_ = false;
  /// The numbers of the records that are still to be read.
  Runs wanted_{ItemRun{}};
  std::uint64_t fingerprint_ = 0;
};

std::unique_ptr<Source> open_table(const PackRequest& request, SourcePlan plan);

/// A row of Python's has this cell if its annotations lie on an image that EXIF would turn.
constexpr std::string_view kIgnoresExif = "__ignores_exif__";

}  // namespace stoker
