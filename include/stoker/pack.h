#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/error.h"
#include "stoker/schema.h"
#include "stoker/writer.h"

namespace stoker {

enum class OnError : std::uint8_t { Fail, Skip };

struct PackProgress {
  /// Records written or skipped.
  std::size_t done = 0;
  /// 0 while unknown.
  std::size_t total = 0;
  std::uint64_t bytes = 0;
};

struct PackOptions {
  /// One of source_formats(). Empty: detect it.
  std::string format{};
  /// The folder that image paths are relative to. Empty: the source's own.
  std::filesystem::path images{};
  std::string split{};
  /// For a list file: the names of the values that repeat after each path.
  std::vector<std::string> columns{};
  /// Fixes the class list: a text file with a name per line, or a dataset.
  std::filesystem::path classes{};
  /// Skip reports each bad record as a warning and goes on.
  OnError on_error = OnError::Fail;
  /// Threads that read and check images. 0: the caller's. Unset: one per usable CPU.
  std::optional<int> workers{};
  WriterOptions writer{};
  /// Called on the caller's thread after each record. An exception from it abandons the pack.
  std::function<void(const PackProgress&)> on_progress{};
  WarningHandler on_warning{};
};

struct PackSummary {
  /// The source's format, as given or detected.
  std::string format{};
  Schema schema{};
  std::size_t records = 0;
  std::size_t skipped = 0;
  /// Records whose JPEG has a seek index.
  std::size_t indexed = 0;
  std::size_t boxes = 0;
  std::uint64_t file_bytes = 0;
};

/// Packs `source` into a new dataset at `output`. The file is the same for any number of workers.
/// If it throws, `output` is as it was before.
PackSummary pack(const std::filesystem::path& source, const std::filesystem::path& output,
                 const PackOptions& options = {});

std::vector<std::string> source_formats();

}  // namespace stoker
