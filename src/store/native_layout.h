#pragma once

// The keys and tables of a Stoker file, as docs/format.md specifies them.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/scratch.h"

namespace stoker::native {

/// A file has the oldest version that can hold its records.
constexpr std::uint32_t kFirstVersion = 1;
constexpr std::uint32_t kVersionOfLayersAndPieces = 2;
constexpr std::uint32_t kLatestVersion = 3;

constexpr std::string_view kCataloguePrefix = "catalogue/";
constexpr std::string_view kColumnPrefix = "column/";
constexpr std::string_view kKeysPrefix = "keys/";
constexpr std::string_view kNotesKey = "notes";
constexpr std::string_view kSchemaKey = "schema";
constexpr std::string_view kSequencesKey = "sequences";
constexpr std::string_view kCompletionKey = "stoker";

/// Entries per catalogue value, and on average per bucket of keys.
constexpr std::uint64_t kChunk = 1024;

/// Big-endian, so that LMDB's order is the records' order.
class NumberKey {
 public:
  explicit NumberKey(std::uint64_t number) { store(bytes_.data(), __builtin_bswap64(number)); }
  operator std::string_view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, 8> bytes_{};
};

inline std::string table_key(std::string_view prefix, std::uint64_t number) {
  return std::string(prefix).append(NumberKey(number));
}

/// The checksum seed of any value that is not a record. The fingerprint ties a table to its
/// dataset; for the completion record, which holds the fingerprint, it is 0.
inline std::uint64_t table_seed(std::string_view key, std::uint64_t fingerprint) {
  return hash(bytes_of(key), fingerprint);
}

struct CatalogueEntry {
  std::int64_t label;
  std::uint32_t width;
  std::uint32_t height;
  std::uint32_t bytes;
  /// The low half of the record's checksum, which ties the record to this dataset.
  std::uint32_t checksum;
};
static_assert(sizeof(CatalogueEntry) == 24);

struct KeyEntry {
  std::uint64_t hash;
  std::uint64_t index;
  auto operator<=>(const KeyEntry&) const = default;
};

/// Buckets split the range of hashes evenly, so that sorting by hash also sorts by bucket.
inline std::uint64_t bucket_of(std::uint64_t key_hash, std::uint64_t records) {
  __extension__ using Wide = unsigned __int128;
  return static_cast<std::uint64_t>(Wide{key_hash} * divide_up(records, kChunk) >> 64);
}

struct Completion {
  std::uint32_t version = kFirstVersion;
  /// 1 if any record lies in pieces.
  std::uint32_t has_pieces = 0;
  std::uint64_t records = 0;
  std::uint64_t indexed = 0;
  std::uint64_t fingerprint = 0;
  std::uint32_t shard = 0;
  std::uint32_t shards = 1;
  std::uint64_t shard_set = 0;
};
static_assert(sizeof(Completion) == 48);

}  // namespace stoker::native
