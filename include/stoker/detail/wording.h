#pragma once

// A message gives its remedy in the words of the caller's language. The words are chosen where the
// message is written, so no text of the user's, such as a file's name or a key, is ever rewritten.

#include <cstdint>

#pragma GCC visibility push(default)
namespace stoker::detail {

enum class Wording : std::uint8_t {
  /// Messages name the programs and their flags, or the C++ API. This is the default.
  Native,
  /// Messages name the Python package's functions and their arguments.
  Python,
};

/// Sets the wording for all threads, and returns the one that it replaces. The Python extension
/// has its own copy of the library, so its choice reaches no other user in the process.
Wording set_wording(Wording wording);

}  // namespace stoker::detail
#pragma GCC visibility pop
