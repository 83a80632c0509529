#pragma once

// Tables, whatever their file format, as rows of named values.

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sources/source.h"
#include "untyped/object.h"

namespace stoker {

struct Cell {
  std::string name;
  const Object* value;
};
using Row = std::vector<Cell>;

/// The row's value in this column, or none.
inline const Object& cell_of(const Row& row, const std::string& column) {
  const auto found = std::ranges::find(row, column, &Cell::name);
  return found == row.end() ? Object::none() : *found->value;
}

/// The names of the classes by their column, such as "label" or "objects.category". Those under the
/// empty name are for any column of labels.
using ClassNames = std::map<std::string, std::vector<std::string>>;

/// A row before it is parsed, which is compact enough to keep a million of.
struct RawRow {
  std::string text;
  std::size_t line = 0;
};

class RowFile {
 public:
  virtual ~RowFile() = default;
  /// Calls `visit` for each row, from the start.
  void for_each(const std::function<void(const RawRow&)>& visit) {
    rewind();
    for (RawRow raw; next(raw);) visit(raw);
    rewind();
  }
  virtual void rewind() = 0;
  virtual bool next(RawRow& raw) = 0;
  /// Throws DataError.
  virtual Row parse(const RawRow& raw, Arena& arena) const = 0;
  virtual ClassNames class_names() const { return {}; }
  /// "train.csv:12"
  virtual std::string place_of(const RawRow& raw, const fs::path& table) const {
    return table.string() + ":" + std::to_string(raw.line);
  }
};

/// JSON Lines, or one JSON list of objects.
std::unique_ptr<RowFile> open_json_rows(const PackRequest& request);

/// Whether the file is separated values under a header.
bool has_csv_header(const PackRequest& request);
std::unique_ptr<RowFile> open_csv_rows(const PackRequest& request);

/// Opens a table whose rows name their images' files. It was read from `files`.
std::unique_ptr<Source> open_table(const PackRequest& request, std::unique_ptr<RowFile> rows,
                                   std::vector<fs::path> files);

/// A dictionary's entries as a row. Throws DataError for anything else.
Row row_of(const Object& dictionary);

}  // namespace stoker
