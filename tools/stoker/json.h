#pragma once

#include <nlohmann/json.hpp>

#include "stoker/error.h"

namespace stoker::cli {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as a path may have, become replacement characters. Control
/// characters that JSON would leave raw become its escapes.
inline std::string one_line(const Json& json) {
  return detail::printable(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace stoker::cli
