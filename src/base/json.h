#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/errors.h"

namespace stoker {

using Json = nlohmann::ordered_json;

/// Parses a description of a few levels. Throws a Failure that names it as `what`.
template <class Failure>
Json parse_small_json(std::string_view text, const char* what) {
  try {
    return Json::parse(text, [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > 16)
        throw Failure(cat(what, " is nested too deeply; check that it is the right file"));
      return true;
    });
  } catch (const Json::exception& error) {
    throw Failure(cat(what, " is not valid JSON: ", error.what()));
  }
}

/// Whether it has at most these levels, and each value in it `holds`. The parser checks no depth,
/// and a fraction that is too large cannot be read as an integer.
template <class AnyJson, class Holds>
bool all_values(const AnyJson& json, int levels, const Holds& holds) {
  if (!json.is_structured()) return holds(json);
  const auto holds_within = [&](const AnyJson& item) {
    return all_values(item, levels - 1, holds);
  };
  return levels > 0 && std::all_of(json.begin(), json.end(), holds_within);
}
inline constexpr auto kIsNoFraction = [](const auto& json) { return !json.is_number_float(); };

/// One line. Bytes that are not UTF-8 become replacement characters.
inline std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stoker
