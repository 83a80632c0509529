#pragma once

// Tables whose rows hold their images: Parquet and Arrow files, and what a program gives.

#include <functional>
#include <memory>

#include "sources/table/rows.h"
#include "stoker/detail/given_rows.h"

namespace stoker {

/// A row that keeps alive what it is read from, so that it can be held for later.
struct StreamRow {
  /// "train.parquet: row 12"
  std::string origin;
  /// Throws DataError if the row is bad.
  std::function<Row(Arena&)> cells;
};

/// One pass through one table. Its functions throw DataError if the table cannot be read.
class RowStream {
 public:
  virtual ~RowStream() = default;
  virtual bool next(StreamRow& row) = 0;
  virtual ClassNames class_names() const { return {}; }
};

/// Starts a pass. The stream may leave out the columns that are `unneeded`.
using RowOpener =
    std::function<std::unique_ptr<RowStream>(const std::vector<std::string>& unneeded)>;

/// One pass through several tables.
class RowChain {
 public:
  RowChain(const std::vector<RowOpener>& parts, std::vector<std::string> unneeded)
      : parts_(parts), unneeded_(std::move(unneeded)) {}

  /// Throws DataError if two of them give a column different classes.
  bool next(StreamRow& row);
  /// Those of the tables that it has come to.
  const ClassNames& class_names() const { return class_names_; }

 private:
  const std::vector<RowOpener>& parts_;
  std::vector<std::string> unneeded_;
  std::size_t next_part_ = 0;
  std::unique_ptr<RowStream> stream_;
  ClassNames own_names_;
  ClassNames class_names_;
};

/// Reads the tables whole, for rows that name their images and do not hold them. `class_names`
/// stand in where the tables have none.
std::unique_ptr<RowFile> hold_rows(const std::vector<RowOpener>& parts,
                                   const ClassNames& class_names = {});

/// Starts a pass to see its first row. The next call of `open` gives that same pass, whole.
std::optional<StreamRow> peek_at_first_row(RowOpener& open);

/// The tables that make one source.
struct RowSet {
  std::vector<RowOpener> parts{};
  /// These are read only for the names of their classes.
  std::vector<RowOpener> other_splits{};
  detail::Rereading rereading = detail::Rereading::Cheap;
  /// The number of rows is 0 if it is unknown.
  std::size_t size = 0;
  /// These stand in where the tables themselves name no classes.
  ClassNames class_names{};
  /// The files that the tables and those names come from. If there are any, the rows may name
  /// images only within the source's folder or --images.
  std::vector<fs::path> files{};
};

std::unique_ptr<Source> open_row_set(const PackRequest& request, RowSet rows);

}  // namespace stoker
