#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

#include "base/errors.h"
#include "text/text.h"

namespace stoker {

/// A variable of the environment. One that is empty counts as unset.
inline std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// One that gives the size of a cache. Throws UsageError if it is no such number.
inline std::optional<std::uint64_t> byte_count_in(const char* name) {
  const auto text = variable(name);
  if (!text) return std::nullopt;
  const double bytes = parse_number(*text).value_or(-1);
  if (bytes >= 0 && bytes <= 1e18) return static_cast<std::uint64_t>(bytes);
  throw UsageError(cat(name, " cannot be '", *text,
                       "'; give a number of bytes, such as 200e9, or 0 for no cache"));
}

}  // namespace stoker
