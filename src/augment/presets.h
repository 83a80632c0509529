#pragma once

#include <optional>
#include <string_view>

#include "stoker/pipeline.h"

namespace stoker {

std::optional<Pipeline> find_preset(std::string_view name);

}  // namespace stoker
