#pragma once

#include "sources/column_survey.h"
#include "sources/objects.h"
#include "sources/pixel_arrays.h"

namespace stoker {

/// The labels in a cell of a column with the role Labels.
std::vector<std::string> labels_in(std::string_view cell, const PlannedColumn& column);

/// The hash of the lengths that a column's lists have if it belongs to the plan's boxes. It is 0 if
/// there are none.
std::uint64_t lengths_of_boxes(const SourcePlan& plan, const ColumnSurvey& survey);
/// The number of keypoints that each box has in a column of this type. It is 0 if it has no
/// triples.
std::size_t keypoints_in(const Field& field);

/// Makes records of rows that each describe one sample, by the roles that the plan gives their
/// columns.
class Mapper {
 public:
  /// Adds the fields to the schema. Throws DataError if the plan's columns are not the table's.
  Mapper(const Source& source, const ClassList& classes, const ColumnSurvey& survey,
         Schema& schema);

  PixelScale scale = PixelScale::AsGiven;

  /// Throws DataError.
  void fill(const std::vector<const Object*>& values, Arena& arena, SourceItem& item) const;
  /// For a row that the survey has not seen. Throws DataError if fill() would misread it, or if the
  /// row would have changed the list of classes.
  void check_unseen(const std::vector<const Object*>& values, bool has_all_classes) const;

 private:
  struct Column : PlannedColumn {
    std::size_t number;
    const ColumnFacts* facts;
    Field stored{};
  };

  void declare(Column& column, Schema& schema);
  std::int64_t label_of(const Object& value, const Column& column) const;
  fs::path locate(const FileRule& rule, const Object& picture) const;
  /// A file's Bytes, or an Array.
  Value read(const Object& picture) const;
  void fill_picture(const Column& column, const Object& value, SourceItem& item) const;
  void fill_cameras(const Column& column, const Object& list, SourceItem& item) const;
  void fill_column(const Column& column, const Object& value, Arena& arena, SourceItem& item) const;
  void fill_objects(const std::vector<const Object*>& values, Arena& arena, SourceItem& item) const;

  const PackRequest& request_;
  const SourcePlan& plan_;
  const ClassList& classes_;
  const ColumnSurvey& survey_;
  std::vector<Column> columns_;
  /// One column of whole boxes, or four of coordinates.
  std::vector<std::size_t> boxes_;
  BoxForm form_;
  ObjectFields objects_;
};

}  // namespace stoker
