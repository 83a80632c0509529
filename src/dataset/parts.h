#pragma once

// The files of a dataset, and how they fit together.

#include <memory>
#include <vector>

#include "store/reader.h"

namespace stoker {

/// A new label for each old one. Null: the same.
using LabelMap = std::shared_ptr<const std::vector<std::int64_t>>;

inline std::span<const std::int64_t> entries_of(const LabelMap& map) {
  return map ? *map : std::span<const std::int64_t>();
}

/// A stored label passes through up to two class lists: the one that Dataset::with_labels() or
/// with_classes() gave the part, and then that of all parts joined.
struct Part {
  /// It names the part in messages, and holds no secret.
  fs::path path;
  std::shared_ptr<const Reader> reader;
  /// The number of its first record among those of all parts.
  std::size_t first = 0;
  /// The joined label for each stored one, shared by the parts of one schema.
  LabelMap new_labels{};

  /// The schema that one of those gave it, or null.
  std::shared_ptr<const Schema> given_schema{};
  LabelMap stored_to_given{};
  LabelMap given_to_joined{};
  /// Whether its records' labels are those of with_labels(), and not the stored ones.
  bool has_given_labels = false;

  const std::shared_ptr<const Schema>& schema() const {
    return given_schema ? given_schema : reader->shared_schema();
  }
  std::span<const std::int64_t> labels() const { return entries_of(new_labels); }
};

/// The map that does what `first` and then `second` do.
LabelMap chained(const LabelMap& first, const LabelMap& second);

/// The reader for Stoker's own layout or for another tool's. Errors leave out the file's name.
std::shared_ptr<const Reader> open_reader(std::unique_ptr<RandomAccessFile> file,
                                          const fs::path& path, const OpenOptions& options,
                                          const ReadContext& context);
/// The same for a path. With `expects_reads`, a small file is fetched whole, in one request.
std::shared_ptr<const Reader> open_file(const fs::path& path, const OpenOptions& options,
                                        bool expects_reads);
/// Opens them, side by side unless they are on a local disk. A file gives one part, and a manifest
/// those that it lists. Errors name the part.
std::vector<std::vector<Part>> open_parts(const std::vector<fs::path>& paths,
                                          const OpenOptions& options);

/// The order in which shards go. A null stands for a dataset that keeps its place. Throws DataError
/// if a shard is missing.
std::vector<std::size_t> shard_order(const std::vector<const Part*>& parts);
/// Fills in each part's `first` and its maps to joined labels. Throws DataError if their schemas
/// clash.
std::shared_ptr<const Schema> join_parts(std::vector<Part>& parts);

}  // namespace stoker
