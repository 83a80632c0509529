#pragma once

#include <nlohmann/json.hpp>

namespace stoker::cli {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as a path may have, become replacement characters.
inline std::string one_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stoker::cli
