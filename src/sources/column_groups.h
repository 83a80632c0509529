#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sources/class_list.h"
#include "sources/column_names.h"

namespace stoker {

/// The meaning of the values that follow a path, as --columns names them: an optional leading
/// `count`, then one group per box. Without box coordinates there is a single group, which
/// describes the whole image. `_` passes over a value.
///
/// Show it every record with see(), then finish(), then fill() each.
class ColumnGroups {
 public:
  using Values = std::span<const std::string_view>;

  /// Throws UsageError for names that make no sense together.
  explicit ColumnGroups(const PackRequest& request);

  bool per_box() const { return box_.has_value(); }

  /// Learns labels and types. Values that fill() would refuse teach it nothing.
  void see(Values values);
  /// Adds the fields and classes.
  void finish(Schema& schema);
  /// Throws DataError if the values do not make whole groups of the right types.
  void fill(Values values, Record& record) const { fill_from_groups(groups(values), record); }
  /// The values without the count. Throws DataError as fill() does.
  Values groups(Values values) const;
  /// For what groups() has given, of one line or of several in a row.
  void fill_from_groups(Values values, Record& record) const;

 private:
  enum class Role : std::uint8_t { Skip, Coordinate, Label, Extra };
  struct Column {
    std::string name;
    Role role = Role::Extra;
    bool integers = true;
    bool numbers = true;
  };

  void find_coordinates();
  Value extra(const Column& column, const std::vector<std::string_view>& cells) const;

  std::vector<Column> columns_;
  bool counted_ = false;
  std::optional<BoxColumns> box_;
  ClassList classes_;
};

}  // namespace stoker
