#pragma once

#include <string_view>

#pragma GCC visibility push(default)
namespace stoker::detail {

/// Whether annotation formats use this name for a value per box, as they do "iscrowd" and "area".
bool is_box_column_name(std::string_view name);

}  // namespace stoker::detail
#pragma GCC visibility pop
