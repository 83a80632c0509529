#pragma once

#include <string>
#include <vector>

#include "stoker/steps.h"

namespace stoker {

/// What flips and rotations do to the columns that the user has declared.
class ColumnRules {
 public:
  /// Both throw UsageError if the schema has no column that fits.
  void add(const steps::AngleColumn& rule, const Schema& schema);
  void add(const steps::SwapColumn& rule, const Schema& schema);

  /// Whether any rule names this column.
  bool cover(std::string_view column) const;
  /// Left to right.
  void mirror(Record& record) const;
  /// Clockwise.
  void turn(double degrees, Record& record) const;

 private:
  struct Swap {
    steps::SwapColumn rule;
    /// The values, for a column of numbers.
    std::vector<double> numbers;
  };

  std::vector<steps::AngleColumn> angles_;
  std::vector<Swap> swaps_;
};

/// Throws a UsageError that lists the columns if the schema has none of this name.
const Field& require_column(const Schema& schema, const std::string& name);

}  // namespace stoker
