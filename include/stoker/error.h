#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

namespace detail {
/// Returns the text with each control character escaped, so that a terminal shows it as text.
std::string printable(std::string_view text);
}  // namespace detail

/// The base of every exception that Stoker throws. It is thrown itself when the system fails, as
/// with a full disk or a missing permission. A message names the file, the cause and the remedy. It
/// is one line, with any control character of a name written as an escape. Running out of memory
/// throws std::bad_alloc instead, whose message names the record.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(detail::printable(message)) {}
  explicit Error(const char* message) : std::runtime_error(detail::printable(message)) {}
};

/// An input is missing, damaged or not understood.
class DataError : public Error {
 public:
  using Error::Error;
};

/// The storage did not give a dataset's bytes, although it was asked several times. That says
/// nothing of the bytes themselves, so no record is ever skipped for it.
class ReadError : public DataError {
 public:
  using DataError::DataError;
};

/// The caller asked for something impossible: a batch size of zero, an unknown preset.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The user stopped the work.
class Interrupted : public Error {
 public:
  using Error::Error;
};

/// Says whether a bad record makes a pack or a loop fail, or is skipped.
enum class OnError : std::uint8_t { Fail, Skip };

/// Receives one warning per call, never two at once. An empty handler prints to standard error.
using WarningHandler = std::function<void(const std::string&)>;

}  // namespace stoker
#pragma GCC visibility pop
