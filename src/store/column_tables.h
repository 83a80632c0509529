#pragma once

// The small fields of a file's records a second time, field by field, so that a column or a run of
// its rows is read without the pictures. docs/format.md specifies the bytes.

#include <functional>
#include <optional>

#include "storage/spool.h"
#include "store/record_format.h"

namespace stoker {

/// The rows of one chunk.
constexpr std::size_t kColumnRows = 256;
/// A scan asks for this many chunks ahead.
constexpr std::size_t kColumnLead = 32;
/// Stands in place of a field's number for the column of each record's width, height and key.
constexpr std::uint16_t kHeadColumn = 0xFFFF;

std::string column_key(std::uint16_t field, std::uint64_t chunk);

/// One field of some neighbouring records.
class ColumnChunk {
 public:
  /// Takes a table's checked value. Throws DataError.
  ColumnChunk(Bytes value, std::size_t rows);

  /// If false, it has only their sizes.
  bool has_payloads() const { return has_payloads_; }
  /// These give nothing if the record lacks the field.
  std::optional<std::size_t> size_of(std::size_t row) const;
  std::optional<ByteSpan> payload_of(std::size_t row) const;

 private:
  Bytes value_;
  std::vector<std::size_t> starts_;
  bool has_payloads_;
};

/// Collects the chunks while the records are written, in a nameless file once they are many.
class ColumnWriter {
 public:
  using Put = std::function<void(std::string_view key, ByteSpan value)>;

  /// `schema` must outlive it.
  ColumnWriter(const Schema& schema, const fs::path& folder);

  /// `record` has all the bytes that `view` was parsed from.
  void add(const RecordView& view, ByteSpan record);
  /// Gives each chunk, in the order of the keys.
  void finish(const Put& put);

 private:
  struct Chunk {
    std::uint64_t number;
    std::uint64_t offset;
    std::size_t size;
  };
  struct Column {
    std::uint16_t number = kHeadColumn;
    const Field* field = nullptr;
    Bytes sizes{};
    Bytes payloads{};
    /// This counts those that were too large to collect, too.
    std::size_t payload_bytes = 0;
    std::vector<Chunk> chunks{};

    void add(std::optional<ByteSpan> payload);
  };

  void end_chunk();

  std::vector<Column> columns_;
  std::uint64_t records_ = 0;
  std::uint64_t all_bytes_ = 0;
  /// Of the present chunk's records.
  std::size_t record_bytes_ = 0;
  Spool spool_;
  /// What follows the spool's bytes.
  Bytes unspooled_;
};

}  // namespace stoker
