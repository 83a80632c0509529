#pragma once

#include <memory>
#include <optional>

#include "base/scratch.h"
#include "stoker/dataset_info.h"
#include "storage/fetched_file.h"
#include "storage/url.h"
#include "store/column_tables.h"
#include "store/lmdb_tree.h"
#include "store/pieces.h"
#include "store/record_format.h"
#include "store/value_notes.h"

namespace stoker {

/// Memory that a thread reuses from record to record.
struct RecordBuffer {
  Scratch<std::uint8_t> storage;
  /// Another tool's record, in Stoker's encoding.
  Bytes converted;
  RecordView view;
  /// The view reads through this, if its record lies in pieces.
  PieceReader pieces;

  /// Check each record against the catalogue, which shows one that is sound but another dataset's.
  bool confirm = false;
  /// The chunk of a catalogue last used for that, and its dataset's fingerprint and its number.
  Bytes catalogue;
  std::optional<std::pair<std::uint64_t, std::size_t>> catalogue_name;
};

inline StorageOptions storage_options(const fs::path& path, const OpenOptions& options) {
  return {shown(path), options.on_warning, options.read_timeout, options.bearer_token};
}

/// What to read ahead of a record that may lie in pieces.
enum class Portion : std::uint8_t { Whole, Head };

/// Reads one file. Thread-safe. Errors leave out the file's name and the record's number.
class Reader {
 public:
  virtual ~Reader() = default;

  std::size_t size() const { return size_; }
  const Schema& schema() const { return *schema_; }
  /// Files with the same schema may share it, since a long class list is large.
  const std::shared_ptr<const Schema>& shared_schema() const { return schema_; }
  const DatasetInfo& info() const { return info_; }
  /// The same for all shards of one pack.
  std::uint64_t shard_set() const { return shard_set_; }
  /// It is unset if there was nothing to note, or if the file's writer took no notes.
  const std::optional<ValueNotes>& notes() const { return notes_; }
  /// A part that a manifest lists is opened by this, and by all that needs its records.
  virtual const RandomAccessFile& file() const = 0;
  virtual bool is_open() const { return true; }
  /// Says that it will be needed soon, and does not wait.
  virtual void open_ahead() const {}
  /// The labels of up to two neighbours, if a manifest has them.
  virtual std::span<const std::int64_t> listed_labels() const { return {}; }

  /// Fetches, checks and parses a record. If it is damaged, the view's key is its key where that
  /// survived, and empty otherwise. The view's size is 0 where the file does not store one.
  virtual void read(std::size_t index, RecordBuffer& buffer, const ReadContext& context) const = 0;
  /// The same, with a second fetch if a copy of the record is damaged.
  void read_with_retry(std::size_t index, RecordBuffer& buffer, const ReadContext& context) const {
    with_second_fetch(file().distance(), context,
                      [&](const ReadContext& attempt) { read(index, buffer, attempt); });
  }
  /// The first record with this key, from `from` on.
  virtual std::optional<std::size_t> find(std::string_view key, std::size_t from) const = 0;
  /// The entries from `first` on: at least one, or none if the file has no catalogue.
  virtual std::vector<RecordInfo> catalogue(std::size_t first) const = 0;
  /// The labels of these records, or -1. Errors name the record.
  virtual std::vector<std::int64_t> labels(std::span<const std::size_t> numbers) const = 0;
  /// The keys of these records, without reading the rest of them. Errors name the record.
  virtual std::vector<std::string> keys(std::span<const std::size_t> numbers) const = 0;

  virtual std::vector<Sequence> sequences() const { return {}; }

  /// One chunk of a field's column, or nothing if the file lacks it or it is damaged.
  virtual std::optional<ColumnChunk> column(std::uint16_t /*field*/, std::size_t /*chunk*/) const {
    return std::nullopt;
  }
  virtual void prefetch_column(std::uint16_t /*field*/, std::size_t /*chunk*/) const {}

  /// Whether read_run() works, and the file has not been touched since it was opened.
  virtual bool can_read_runs() const { return false; }
  /// Reads neighbouring records together, and visits the bytes of each that is sound.
  using VisitValue = std::function<void(std::size_t number, ByteSpan value)>;
  virtual void read_run(std::size_t /*first*/, std::size_t /*end*/,
                        const VisitValue& /*visit*/) const {}

  /// The two steps of read-ahead, as in LmdbTree.
  virtual void prefetch_leaf(std::size_t index, const ReadContext& context) const = 0;
  virtual RangeAhead range_ahead(std::size_t index, Portion portion,
                                 const ReadContext& context) const = 0;
  /// Asks for the whole catalogue, if there is one.
  virtual void prefetch_catalogue() const {}
  /// Whether any record lies in pieces. Portion::Head then needs a third step, which follows.
  bool has_pieces() const { return has_pieces_; }
  /// Looks at the head that was asked for. Returns nothing if the record lies in pieces, of which
  /// some may have to be fetched. Otherwise it asks for the rest, and returns those bytes.
  virtual std::optional<std::size_t> prefetch_unless_in_pieces(
      std::size_t /*index*/, const ReadContext& /*context*/) const {
    return 0;
  }

  /// Checks what the file holds beside its records, and throws at the first fault.
  virtual void verify_tables() const = 0;

 protected:
  std::size_t size_ = 0;
  std::shared_ptr<const Schema> schema_;
  DatasetInfo info_;
  std::uint64_t shard_set_ = 0;
  std::optional<ValueNotes> notes_;
  bool has_pieces_ = false;
};

}  // namespace stoker
