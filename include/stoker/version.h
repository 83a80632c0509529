#pragma once

#include <string_view>

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Returns the library's version, such as "0.3.0".
std::string_view version();

}  // namespace stoker
#pragma GCC visibility pop
