#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)
namespace stoker {

/// The base of every exception that Stoker throws. Thrown as such when the system fails us: a full
/// disk, a missing permission. A message names the file, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An input is missing, damaged or not understood.
class DataError : public Error {
 public:
  using Error::Error;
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

/// What a bad record does to a pack or a loop.
enum class OnError : std::uint8_t { Fail, Skip };

/// Receives one warning per call, never two at once. An empty handler prints to standard error.
using WarningHandler = std::function<void(const std::string&)>;

}  // namespace stoker
#pragma GCC visibility pop
