#pragma once

#include <optional>
#include <string_view>

#include "stoker/pipeline.h"

namespace stoker {

/// Throws UsageError if it is given a size and the preset takes none.
std::optional<Pipeline> find_preset(std::string_view name, std::optional<int> size = {});

}  // namespace stoker
