#include "store/sequence_table.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace stoker {
namespace {

std::optional<double> number_in(const RecordView& view, std::string_view name) {
  const RecordView::Entry* entry = view.find(name);
  if (entry == nullptr || entry->field->type != FieldType::Array || !entry->field->shape.empty())
    return std::nullopt;
  return std::get<Array>(entry->value()).number();
}

}  // namespace

void SequenceWriter::add(const RecordView& view, const Schema& schema) {
  if (schema.sequence.empty()) return;
  const ByteSpan name = view.find(schema.sequence)->payload.front();
  const auto frame = number_in(view, "frame_index");
  const auto time = number_in(view, "timestamp");
  if (sequences_.empty() || !std::ranges::equal(name, name_) ||
      (frame && frame_ && *frame != *frame_ + 1)) {
    sequences_.push_back(
        {sequences_.empty() ? 0 : sequences_.back().first + sequences_.back().length});
    name_.assign(name.begin(), name.end());
    start_time_ = time;
  }
  frame_ = frame;
  Sequence& last = sequences_.back();
  const double seconds = time && start_time_ ? *time - *start_time_ : 0;
  last.fps = seconds > 0 ? static_cast<double>(last.length) / seconds : 0;
  ++last.length;
}

void SequenceWriter::append_to(Bytes& table) const {
  for (const Sequence& sequence : sequences_) {
    append(table, std::uint64_t{sequence.length});
    append(table, sequence.fps);
  }
}

std::vector<Sequence> parse_sequences(ByteSpan table, std::size_t records) {
  std::vector<Sequence> sequences;
  std::size_t first = 0;
  ByteReader in(table);
  while (!in.empty()) {
    const Sequence sequence{first, in.read<std::uint64_t>(), in.read<double>()};
    if (sequence.length == 0 || sequence.length > records - first || !(sequence.fps >= 0)) break;
    sequences.push_back(sequence);
    first += sequence.length;
  }
  if (first != records) throw BadData("its sequences are not its records; pack the dataset again");
  return sequences;
}

}  // namespace stoker
