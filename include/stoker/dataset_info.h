#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "stoker/error.h"

#pragma GCC visibility push(default)
namespace stoker {

struct OpenOptions {
  /// For a stylegan2 database, the size to read, such as "256". Empty: the largest.
  std::string split{};
  WarningHandler on_warning{};
};

struct DatasetInfo {
  /// How the file arranges its records: "stoker", or another tool's, such as "pickle" or "caffe".
  std::string layout{};
  /// 0 for another tool's.
  int format_version = 0;
  std::uint64_t file_bytes = 0;
  /// Records whose JPEG has a seek index.
  std::uint64_t indexed = 0;
  /// A hash of the schema and of every record; for another tool's file, of its keys and size.
  std::uint64_t fingerprint = 0;
  /// The number of files.
  std::size_t parts = 1;
  /// For one file of a sharded pack: which it is, and of how many.
  int shard = 0;
  int shards = 1;
};

/// What the catalogue knows of a record without reading it. Other tools' records have to be read.
struct RecordInfo {
  int width = 0;
  int height = 0;
  /// -1 without one.
  std::int64_t label = -1;
  /// The stored size.
  std::uint32_t bytes = 0;
};

}  // namespace stoker
#pragma GCC visibility pop
