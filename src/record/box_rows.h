#pragma once

#include <vector>

#include "stoker/record.h"

namespace stoker {

/// Removes the other rows from the value of a per-box field. Throws DataError if it has another
/// number of rows.
void keep_rows(const std::vector<bool>& keep, Value& value);

}  // namespace stoker
