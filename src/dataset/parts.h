#pragma once

// The files of a dataset, and how they fit together.

#include <memory>
#include <vector>

#include "store/reader.h"

namespace stoker {

struct Part {
  fs::path path;
  std::shared_ptr<const Reader> reader;
  /// The number of its first record among those of all parts.
  std::size_t first = 0;
  /// The joined label for each of its own, shared by the parts of one schema. Null: the same.
  std::shared_ptr<const std::vector<std::int64_t>> new_labels{};

  std::span<const std::int64_t> labels() const {
    return new_labels ? *new_labels : std::span<const std::int64_t>();
  }
};

/// The files that a path stands for, as Dataset::open() describes. Empty if it is one database.
std::vector<fs::path> list_parts(const fs::path& path);
/// The reader for Stoker's own layout or for another tool's. Errors leave out the file's name.
std::shared_ptr<const Reader> open_reader(std::unique_ptr<RandomAccessFile> file,
                                          const fs::path& path, const OpenOptions& options);
Part open_part(const fs::path& path, const OpenOptions& options);

/// The order in which shards go. A null stands for a dataset that keeps its place. Throws DataError
/// if a shard is missing.
std::vector<std::size_t> shard_order(const std::vector<const Part*>& parts);
/// Fills in each part's `first` and `new_labels`. Throws DataError if their schemas clash.
std::shared_ptr<const Schema> join_parts(std::vector<Part>& parts);

}  // namespace stoker
