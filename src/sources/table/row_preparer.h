#pragma once

#include <map>

#include "sources/table/rows.h"

namespace stoker {

/// What stands before the name of each key of an `objects` column.
constexpr std::string_view kObjectsPrefix = "objects.";

std::string_view without_objects_prefix(std::string_view name);

/// Whether a column of this name holds boxes, and the value is the four numbers of just one.
bool is_single_box(std::string_view column, const Object& value);

/// Whether --map leaves this column out.
bool is_dropped(const PackOptions& options, std::string_view column);

/// Applies --map to rows, and spreads an `objects` column into a list for each of its keys.
class RowPreparer {
 public:
  explicit RowPreparer(const PackRequest& request);

  Row prepare(Row row, Arena& arena);
  /// The name that a column has in a prepared row. It is "_" for one that is left out.
  std::string name_for(const std::string& column) const;
  /// Whether --map gives some column a name with this usual_name().
  bool maps_to(std::string_view usual) const;
  /// Throws UsageError if --map names a column that no row has had.
  void check_map() const;

 private:
  struct Rename {
    std::string name;
    bool was_used = false;
  };

  PackRequest request_;
  /// By a column's name in lower case.
  std::map<std::string, Rename> renames_;
  /// The names of the first row's columns.
  std::vector<std::string> columns_;
};

}  // namespace stoker
