#pragma once

#include <sstream>
#include <string>
#include <utility>

#include "stoker/error.h"

namespace stoker {

/// The arguments as a stream prints them, joined.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return std::move(out).str();
}

/// "a, b, c"
template <class Range>
std::string join(const Range& parts) {
  std::string out;
  for (const auto& part : parts) out += cat(out.empty() ? "" : ", ", part);
  return out;
}

inline void require(bool holds, const char* rule) {
  if (!holds) throw UsageError(rule);
}

/// Runs `work`; a DataError from it gains the prefix "PLACE: ". `place` is called only then.
template <class Place, class Work>
decltype(auto) at_place(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const DataError& error) {
    throw DataError(cat(place(), ": ", error.what()));
  }
}

/// The system's words for an errno value.
std::string system_message(int code);

void warn(const WarningHandler& handler, const std::string& message);

}  // namespace stoker
