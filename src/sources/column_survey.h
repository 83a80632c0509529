#pragma once

// A table does not say what its columns hold, so each is shown all of its values, and keeps a
// summary: their type, their range, the distinct ones while those are few, and a hash of its lists'
// lengths row by row. A column of lists belongs to the boxes if its hash equals theirs.

#include <deque>
#include <unordered_map>

#include "sources/rows/rows.h"
#include "untyped/field_guess.h"

namespace stoker {

using Role = PlannedColumn::Role;

inline bool is_of_labels(Role role) {
  return role == Role::Label || role == Role::Labels || role == Role::BoxLabels;
}

struct ColumnFacts {
  std::string name;
  /// What it is expected to be. That says which facts are worth their cost.
  Role hint = Role::Field;
  FieldGuess guess{};
  std::uint64_t lengths = 0;
  std::size_t longest_list = 0;
  /// The same hash for the number of boxes in each cell, and what those show.
  std::uint64_t box_counts = 0;
  BoxFacts boxes{};
  /// How often each text or whole number occurs. It is empty once there are too many.
  std::unordered_map<std::string, std::size_t> values{};
  bool has_many_values = false;
  /// Where the first text that is no number stands, and that text.
  std::string first_name{};
  bool has_text = false;
  bool has_fractions = false;
  /// Some list has a value twice, as a sequence may and a set of labels does not.
  bool has_repeats = false;
  /// It holds dictionaries with coordinates.
  bool has_shapes = false;
  double largest = 0;
  double sum = 0;

  /// An earlier survey has settled its field, and says whether it met any value.
  std::optional<std::pair<Field, bool>> known{};

  bool has_values() const { return known ? known->second : guess.count() > 0; }
  bool is_lists() const { return lengths != 0; }
};

/// A label as a text. Full-width digits are digits.
std::string label_text(const Object& value);

class ColumnSurvey {
 public:
  using Hints = std::function<Role(std::string_view column)>;
  explicit ColumnSurvey(Hints hints = {}) : hints_(std::move(hints)) {}

  /// The row's values by the numbers of their columns, in the form that their hints call for.
  /// Throws DataError.
  std::vector<const Object*> values_of(const Row& row, Arena& arena);
  void see(const Row& row, const RawRow& raw, Arena& arena);

  std::size_t rows() const { return rows_; }
  const std::deque<ColumnFacts>& columns() const { return columns_; }
  /// Returns columns().size() if there is none of that name.
  std::size_t number_of(std::string_view name) const;
  Field field_of(const ColumnFacts& column) const {
    return column.known ? column.known->first : column.guess.field(column.name, rows_);
  }

  /// These take over what an earlier survey has found.
  ColumnFacts& add_column(std::string_view name);
  void set_rows(std::size_t rows) { rows_ = rows; }

 private:
  Hints hints_;
  std::deque<ColumnFacts> columns_;
  std::unordered_map<std::string_view, std::size_t> numbers_;
  /// The column that each cell of the last row had.
  std::vector<std::size_t> last_numbers_;
  std::size_t rows_ = 0;
};

}  // namespace stoker
