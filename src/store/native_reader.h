#pragma once

#include <memory>

#include "store/lmdb_tree.h"
#include "store/native_layout.h"
#include "store/reader.h"

namespace stoker {

/// Reads a Stoker file.
class NativeReader final : public Reader {
 public:
  /// Whether Stoker wrote the file, finished or not.
  static bool recognizes(const LmdbTree& tree, const ReadContext& context);
  NativeReader(std::unique_ptr<LmdbTree> tree, const ReadContext& context);

  const RandomAccessFile& file() const override { return tree_->file(); }
  void read(std::size_t index, RecordBuffer& buffer, const ReadContext& context) const override;
  std::optional<std::size_t> find(std::string_view key, std::size_t from) const override;
  std::vector<RecordInfo> catalogue(std::size_t first) const override;
  std::vector<std::int64_t> labels(std::span<const std::size_t> numbers) const override;
  std::vector<std::string> keys(std::span<const std::size_t> numbers) const override;
  std::vector<Sequence> sequences() const override;
  std::optional<ColumnChunk> column(std::uint16_t field, std::size_t chunk) const override;
  void prefetch_column(std::uint16_t field, std::size_t chunk) const override;
  bool can_read_runs() const override { return !has_pieces_ && file().stamp() == stamp_; }
  void read_run(std::size_t first, std::size_t end, const VisitValue& visit) const override;
  void prefetch_leaf(std::size_t index, const ReadContext& context) const override;
  RangeAhead range_ahead(std::size_t index, Portion portion,
                         const ReadContext& context) const override;
  void prefetch_catalogue() const override { prefetch_tables(native::kCataloguePrefix); }
  std::optional<std::size_t> prefetch_unless_in_pieces(std::size_t index,
                                                       const ReadContext& context) const override;
  void verify_tables() const override;

 private:
  /// A table's checked value, without its checksum.
  Bytes table(std::string_view key, const ReadContext& context) const;
  std::optional<ColumnChunk> checked_column(std::uint16_t field, std::size_t chunk) const;
  /// On slow storage, asks for all tables with this prefix.
  void prefetch_tables(std::string_view prefix) const;
  /// Reads a record whole, or else its head. Nothing is checked yet.
  ByteSpan fetch(std::size_t index, RecordBuffer& buffer, Extent& value,
                 const ReadContext& context) const;
  /// One bucket of the table of keys, which is sorted.
  std::vector<native::KeyEntry> key_bucket(std::uint64_t number) const;
  /// The records whose keys have this key's hash, in order.
  std::vector<std::size_t> candidates(std::string_view key) const;
  std::string_view surviving_key(std::size_t index, ByteSpan damaged) const;
  /// The key in a record's first bytes, which nothing has checked. Nothing if it cannot be there.
  std::optional<std::string> unchecked_key(const Extent& value) const;
  /// Throws unless the catalogue lists this record.
  void confirm(std::size_t index, ByteSpan value, RecordBuffer& buffer,
               const ReadContext& context) const;

  std::unique_ptr<LmdbTree> tree_;
  RandomAccessFile::Stamp stamp_;
};

}  // namespace stoker
