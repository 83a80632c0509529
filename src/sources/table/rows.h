#pragma once

// Tables, whatever their file format, as rows of named values.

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
};

/// JSON Lines, or one JSON list of objects.
std::unique_ptr<RowFile> open_json_rows(const PackRequest& request);

/// Whether the file is separated values under a header.
bool has_csv_header(const PackRequest& request);
std::unique_ptr<RowFile> open_csv_rows(const PackRequest& request);

/// A dictionary's entries as a row. Throws DataError for anything else.
Row row_of(const Object& dictionary);

}  // namespace stoker
