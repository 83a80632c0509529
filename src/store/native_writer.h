#pragma once

#include <deque>

#include "stoker/schema.h"
#include "store/column_tables.h"
#include "store/lmdb_appender.h"
#include "store/native_layout.h"
#include "store/record_format.h"
#include "store/record_sink.h"
#include "store/sequence_table.h"

namespace stoker {

/// Writes encoded records into a new Stoker file. Holds 40 bytes per record until finish().
class NativeWriter final : public RecordSink {
 public:
  /// `file` must outlive it. Throws UsageError for an impossible schema.
  NativeWriter(LmdbAppender& file, Schema schema);

  void add(Bytes value) override;
  void mark_as_shard(const Ranks& shard, std::uint64_t set) override;
  void note(const ValueNotes& notes) override { notes_.add(notes); }
  std::uint64_t finish() override;

  const Schema& schema() const { return schema_; }
  std::uint64_t records() const { return completion_.records; }

 private:
  void put_table(std::string_view key, Bytes& value);

  Schema schema_;
  LmdbAppender& lmdb_;
  native::Completion completion_;
  ValueNotes notes_;
  std::deque<native::CatalogueEntry> catalogue_;
  std::deque<native::KeyEntry> keys_;
  ColumnWriter columns_;
  SequenceWriter sequences_;
  RecordView view_;
};

}  // namespace stoker
