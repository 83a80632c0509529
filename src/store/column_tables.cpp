#include "store/column_tables.h"

#include <algorithm>

#include "record/layers.h"
#include "store/native_layout.h"

namespace stoker {
namespace {

constexpr std::uint32_t kAbsent = UINT32_MAX;
/// The payloads of all columns together take at most one part in this many of their records' bytes.
constexpr std::size_t kSmallShare = 8;
constexpr std::size_t kLargestChunk = 4 << 20;
/// A file with fewer bytes of records is read in no time, and has no columns.
constexpr std::uint64_t kSmallestFile = 1 << 20;
constexpr std::size_t kMostUnspooled = 8 << 20;

}  // namespace

std::string column_key(std::uint16_t field, std::uint64_t chunk) {
  return native::table_key(
      cat(native::kColumnPrefix, static_cast<char>(field >> 8), static_cast<char>(field)), chunk);
}

ColumnChunk::ColumnChunk(Bytes value, std::size_t rows) : value_(std::move(value)), starts_(rows) {
  const std::size_t table_bytes = ByteReader(value_).take(4 * rows).size();
  std::size_t end = table_bytes;
  for (std::size_t row = 0; row < rows; ++row) {
    starts_[row] = end;
    end += size_of(row).value_or(0);
  }
  has_payloads_ = end == value_.size();
  if (!has_payloads_ && value_.size() != table_bytes)
    throw BadData("a column is not as long as it says; pack the dataset again");
}

std::optional<std::size_t> ColumnChunk::size_of(std::size_t row) const {
  const auto size = load<std::uint32_t>(&value_[4 * row]);
  return size == kAbsent ? std::nullopt : std::optional<std::size_t>(size);
}

std::optional<ByteSpan> ColumnChunk::payload_of(std::size_t row) const {
  const auto size = size_of(row);
  return size ? std::optional(ByteSpan(value_).subspan(starts_[row], *size)) : std::nullopt;
}

ColumnWriter::ColumnWriter(const Schema& schema, const fs::path& folder)
    : spool_(folder, "write the dataset's columns",
             "check the free space and the quota of its disk") {
  for (std::size_t number = 0; number < schema.fields.size(); ++number) {
    const Field& field = schema.fields[number];
    if (!is_picture(field) && field.type != FieldType::Masks)
      columns_.push_back({static_cast<std::uint16_t>(number), &field});
  }
  columns_.emplace_back();
}

void ColumnWriter::Column::add(std::optional<ByteSpan> payload) {
  append(sizes, payload ? static_cast<std::uint32_t>(payload->size()) : kAbsent);
  if (!payload) return;
  payload_bytes += payload->size();
  if (payload_bytes <= kLargestChunk) append_bytes(payloads, *payload);
}

void ColumnWriter::add(const RecordView& view, ByteSpan record) {
  auto entry = view.entries.begin();
  for (Column& column : std::span(columns_).first(columns_.size() - 1)) {
    while (entry != view.entries.end() && entry->field < column.field) ++entry;
    const bool is_present = entry != view.entries.end() && entry->field == column.field;
    column.add(is_present ? std::optional(entry->payload.front()) : std::nullopt);
  }
  columns_.back().add(record.first(kKeyOffset + view.key.size()).subspan(kChecksumBytes));
  record_bytes_ += record.size();
  all_bytes_ += record.size();
  if (++records_ % kColumnRows == 0) end_chunk();
}

void ColumnWriter::end_chunk() {
  std::vector<Column*> by_size;
  for (Column& column : columns_) by_size.push_back(&column);
  std::ranges::stable_sort(by_size, {}, &Column::payload_bytes);
  std::size_t room = std::exchange(record_bytes_, 0) / kSmallShare;
  for (Column* column : by_size) {
    const std::size_t bytes = column->sizes.size() + column->payload_bytes;
    const bool is_small = bytes <= room && column->payload_bytes <= kLargestChunk;
    // The lengths of lists are of use by themselves, as for windows over tokens.
    if (is_small || (column->field != nullptr && column->field->shape == Shape{-1})) {
      const std::size_t start = unspooled_.size();
      append_bytes(unspooled_, column->sizes);
      if (is_small) append_bytes(unspooled_, column->payloads);
      column->chunks.push_back(
          {(records_ - 1) / kColumnRows, spool_.size() + start, unspooled_.size() - start});
    }
    room -= is_small ? bytes : 0;
    column->sizes.clear();
    column->payloads.clear();
    column->payload_bytes = 0;
  }
  if (unspooled_.size() > kMostUnspooled) spool_.add(std::exchange(unspooled_, {}));
}

void ColumnWriter::finish(const Put& put) {
  if (all_bytes_ < kSmallestFile) return;
  if (records_ % kColumnRows != 0) end_chunk();
  const auto spooled = spool_.file();
  Bytes value;
  for (const Column& column : columns_) {
    for (const Chunk& chunk : column.chunks) {
      value.resize(chunk.size);
      if (chunk.offset < spool_.size()) {
        spooled->read(chunk.offset, value, {});
      } else {
        std::copy_n(&unspooled_[chunk.offset - spool_.size()], chunk.size, value.begin());
      }
      put(column_key(column.number, chunk.number), value);
    }
  }
}

}  // namespace stoker
