#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "sources/boxes.h"

namespace stoker {

/// Folds the usual names of a column, in any case and spacing, onto one: "XMin" gives "x1".
std::string usual_name(std::string_view given);
/// Whether the name is one of those that usual_name() knows.
bool is_usual_name(std::string_view given);

/// Four columns that make a box.
struct BoxColumns {
  std::array<std::size_t, 4> columns;
  BoxForm form;
};

std::optional<BoxColumns> find_box_columns(std::span<const std::string> names);
/// For names without a whole box: whether a box seems to have been meant.
bool has_part_of_a_box(std::span<const std::string> names);

}  // namespace stoker
