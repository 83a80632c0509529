#pragma once

#include <iostream>
#include <memory>
#include <new>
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

/// Throws an error of the same kind with the prefix "PLACE: ".
[[noreturn]] inline void throw_at(const std::string& place, const DataError& error) {
  const std::string message = place + ": " + error.what();
  if (dynamic_cast<const ReadError*>(&error) != nullptr) throw ReadError(message);
  throw DataError(message);
}

/// Runs `work`; a DataError from it gains the prefix "PLACE: ". `place` is called only then.
template <class Place, class Work>
decltype(auto) at_place(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const DataError& error) {
    throw_at(place(), error);
  }
}

/// A std::bad_alloc that says what the memory was for. It is no DataError, so that no sound record
/// is skipped for it.
class OutOfMemory final : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& place)
      : text_(std::make_shared<const std::string>(detail::printable(
            place + ": there is not enough memory for it; use fewer workers, or shrink it"))) {}
  const char* what() const noexcept override { return text_->c_str(); }

 private:
  /// Shared, since copying an exception must not throw.
  std::shared_ptr<const std::string> text_;
};

/// The system's words for an errno value.
std::string system_message(int code);

inline void warn(const WarningHandler& handler, const std::string& message) {
  if (handler) {
    handler(detail::printable(message));
  } else {
    std::cerr << "warning: " + detail::printable(message) + "\n";
  }
}

}  // namespace stoker
