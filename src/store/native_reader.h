#pragma once

#include <optional>

#include "base/scratch.h"
#include "stoker/dataset.h"
#include "store/lmdb_tree.h"
#include "store/record_format.h"

namespace stoker {

/// Memory that a thread reuses from record to record.
struct RecordBuffer {
  Scratch<std::uint8_t> storage;
  RecordView view;
};

/// Reads one Stoker file. Thread-safe. Errors leave out the file's name and the record's number.
class NativeReader {
 public:
  explicit NativeReader(const fs::path& path);

  std::size_t size() const { return size_; }
  const Schema& schema() const { return schema_; }
  const DatasetInfo& info() const { return info_; }
  const File& file() const { return tree_.file(); }

  /// Fetches, checks and parses a record. If it is damaged, the view's key is its key where that
  /// survived, and empty otherwise.
  void read(std::size_t index, RecordBuffer& buffer) const;
  std::optional<std::size_t> find(std::string_view key) const;
  RecordInfo record_info(std::size_t index) const;

  /// The two steps of read-ahead, as in LmdbTree.
  void prefetch_leaf(std::size_t index) const;
  /// Returns the record's size.
  std::size_t prefetch_record(std::size_t index) const;

  /// Checks the catalogue and the key table, and throws at their first fault.
  void verify_tables() const;

 private:
  /// A table's checked value, without its checksum.
  Bytes table(std::string_view key) const;
  /// The records whose keys have this key's hash, in order.
  std::vector<std::size_t> candidates(std::string_view key) const;
  std::string_view surviving_key(std::size_t index, ByteSpan damaged) const;

  LmdbTree tree_;
  std::size_t size_ = 0;
  Schema schema_;
  DatasetInfo info_;
};

}  // namespace stoker
