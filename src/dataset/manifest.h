#pragma once

// A manifest says of each part in a folder all that a dataset must know before it reads a record,
// so that a rank opens only the parts that it reads. docs/format.md specifies it.

#include "store/reader.h"

namespace stoker {

constexpr const char* kManifestName = "stoker-manifest.json";

struct ListedPart {
  /// Its name in the folder. That of a folder with a data.mdb ends with a slash.
  std::string name;
  std::size_t records = 0;
  DatasetInfo info{};
  std::shared_ptr<const Schema> schema{};
  std::uint64_t shard_set = 0;
  std::optional<ValueNotes> notes{};
  bool has_pieces = false;
  /// The labels of two neighbouring records, or of all if there are fewer.
  std::vector<std::int64_t> labels{};

  static ListedPart of(std::string name, const Reader& reader);
  bool describes(const Reader& reader) const;
};

/// A job writes a manifest without parts first, and replaces it when it has finished.
class UnfinishedJob final : public BadData {
 public:
  using BadData::BadData;
};

std::string manifest_json(const std::vector<ListedPart>& parts);
/// Throws DataError, which leaves out the file's name.
std::vector<ListedPart> parse_manifest(std::string_view json);

/// The advice that ends a message about a manifest which no longer holds.
std::string advice_of_new_manifest();

}  // namespace stoker
