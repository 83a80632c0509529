#pragma once

#include <deque>

#include "stoker/schema.h"
#include "store/lmdb_appender.h"
#include "store/native_layout.h"
#include "store/record_format.h"

namespace stoker {

/// Writes encoded records into a new Stoker file. Holds 40 bytes per record until finish().
class NativeWriter {
 public:
  /// Throws UsageError for an impossible schema.
  NativeWriter(std::unique_ptr<LmdbAppender> file, Schema schema);

  /// `value` comes from encode_record().
  void add(Bytes value);
  /// Writes the tables and publishes the file. Returns its size.
  std::uint64_t finish();

  const Schema& schema() const { return schema_; }
  std::uint64_t records() const { return completion_.records; }
  std::uint64_t indexed() const { return completion_.indexed; }

 private:
  void put_table(std::string_view key, Bytes& value);

  Schema schema_;
  std::unique_ptr<LmdbAppender> lmdb_;
  native::Completion completion_;
  std::deque<native::CatalogueEntry> catalogue_;
  std::deque<native::KeyEntry> keys_;
  RecordView view_;
};

}  // namespace stoker
