#pragma once

// Rows that a program gives to the packer in place of a path, as Python's stoker.pack() does.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sources/runs.h"
#include "stoker/array.h"
#include "stoker/pack_options.h"

namespace stoker {

/// What it costs to go through the rows again.
enum class Rereading : std::uint8_t { Cheap, Costly, Impossible };

/// A table that starts at its first row each time that it is opened. It has one of two functions.
struct GivenTable {
  /// This fills in a stream, as ArrowFileOpener does.
  std::function<void(const std::vector<std::string>& unneeded, ArrowArrayStream* out)> open_arrow{};
  /// The function that this returns gives a pickle for each row in the runs, and then nothing. A
  /// pickle holds a dictionary of the row's cells, or a text that says why the row is bad.
  std::function<std::function<std::optional<Bytes>()>(const Runs&)> open_pickles{};
};

struct GivenRows {
  /// This stands in messages where a path would.
  std::string name{};
  GivenTable table{};
  /// These are read only for the names of their classes.
  std::vector<GivenTable> other_splits{};
  Rereading rereading = Rereading::Impossible;
  /// The number of rows is 0 if it is unknown.
  std::size_t size = 0;
  /// This is Hugging Face's description of the columns, as JSON. It may be empty.
  std::string features{};
  /// These name the labels of a column that has no names of its own.
  std::vector<std::string> classes{};
  /// A row without a key has this before its number.
  std::string key_prefix{};
};

}  // namespace stoker
