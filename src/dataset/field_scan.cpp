#include "dataset/field_scan.h"

#include <algorithm>

namespace stoker {

FieldScan::FieldScan(const Dataset& dataset, Wanted wanted, bool with_heads)
    : scan_(dataset, Portion::Head),
      dataset_(impl_of(dataset)),
      wanted_(std::move(wanted)),
      with_heads_(with_heads) {}

void FieldScan::enter(const Part& part) {
  part_ = &part;
  chunk_.reset();
  columns_.clear();
  if (with_heads_) columns_.push_back({kHeadColumn, nullptr});
  const std::vector<Field>& stored = part.reader->schema().fields;
  // A selection of classes goes by the boxes' labels.
  const bool selects_boxes =
      part.new_labels && std::ranges::any_of(stored, [&](const Field& field) {
        return field.per_box && wanted_(field);
      });
  for (std::size_t number = 0; number < stored.size(); ++number) {
    const Field& field = stored[number];
    if (wanted_(field) || (selects_boxes && field.name == fields::kBoxLabels))
      columns_.push_back({static_cast<std::uint16_t>(number), &field});
  }
}

std::size_t FieldScan::move_to(std::size_t index) {
  const auto [part, number] = dataset_.locate(index);
  if (part != part_) enter(*part);
  const std::size_t chunk = number / kColumnRows;
  if (chunk == chunk_) return number % kColumnRows;
  const bool goes_on = chunk_ && *chunk_ + 1 == chunk;
  if (!goes_on) asked_ = chunk + 1;
  chunk_.reset();
  for (; goes_on && asked_ <= chunk + lead; ++asked_) {
    for (const Column& column : columns_) part->reader->prefetch_column(column.number, asked_);
  }
  // Once one is missing, the records are read in any case.
  has_payloads_ = true;
  for (Column& column : columns_) {
    column.chunk = has_payloads_ ? part->reader->column(column.number, chunk) : std::nullopt;
    has_payloads_ = column.chunk && column.chunk->has_payloads();
  }
  chunk_ = chunk;
  return number % kColumnRows;
}

bool FieldScan::read_columns(std::size_t index) {
  static constexpr std::array<std::uint8_t, kKeyOffset> kNoHead{};
  RecordView& view = buffer_.view;
  view.key = {};
  const std::size_t row = move_to(index);
  if (!has_payloads_) return false;
  const auto payload_in = [&](const Column& column) {
    return column.chunk ? column.chunk->payload_of(row) : std::nullopt;
  };
  ByteReader head(with_heads_ ? payload_in(columns_[0]).value_or(ByteSpan()) : kNoHead);
  view.parse_head(head);
  for (const Column& column : std::span(columns_).subspan(with_heads_ ? 1 : 0)) {
    if (const auto payload = payload_in(column)) view.add(*column.field, *payload);
  }
  dataset_.give_labels(index, *part_, view);
  return true;
}

std::optional<Value> FieldScan::value(std::size_t index, std::string_view name) {
  return with_record(index, [&](const RecordView& view) -> std::optional<Value> {
    const RecordView::Entry* entry = view.find(name);
    if (entry == nullptr) return std::nullopt;
    if (view.new_labels.empty() || !entry->field->per_box) return entry->value();
    Record record = view.to_record_of(
        [&](const Field& field) { return field.name == name || field.name == fields::kBoxLabels; });
    return std::move(record.fields[entry->field->name]);
  });
}

std::size_t FieldScan::stored_size(std::size_t index) {
  const std::size_t row =
      in_file(dataset_.locate(index).first->path, [&] { return move_to(index); });
  if (columns_.empty()) return 0;
  if (const auto& chunk = columns_[0].chunk) return chunk->size_of(row).value_or(0);
  return with_record(index, [&](const RecordView& view) {
    const RecordView::Entry* entry = view.find(columns_[0].field->name);
    return entry == nullptr ? 0 : entry->payload.size();
  });
}

}  // namespace stoker
