#include "store/record_format.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "codec/image_format.h"
#include "record/layers.h"
#include "record/mask_tiles.h"
#include "store/pieces.h"

namespace stoker {
namespace {

void append_count(Bytes& out, std::size_t count) { append(out, static_cast<std::uint32_t>(count)); }

void append_sized(Bytes& out, ByteSpan bytes) {
  append_count(out, bytes.size());
  append_bytes(out, bytes);
}

void append_numbers(Bytes& out, const std::vector<std::uint32_t>& numbers) {
  append_sized(out, {reinterpret_cast<const std::uint8_t*>(numbers.data()), numbers.size() * 4});
}

ByteSpan read_sized(ByteReader& in) { return in.take(in.read<std::uint32_t>()); }

std::vector<std::uint32_t> read_numbers(ByteReader& in) {
  const ByteSpan bytes = read_sized(in);
  if (bytes.size() % 4 != 0) throw BadData("the data ends in the middle of a value");
  std::vector<std::uint32_t> numbers(bytes.size() / 4);
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(numbers.data()));
  return numbers;
}

struct AppendValue {
  Bytes& out;
  const Field& field;

  void operator()(const Array& array) const {
    for (std::size_t i = 0; i < field.shape.size(); ++i) {
      if (field.shape[i] < 0) append_count(out, array.shape()[i]);
    }
    append_bytes(out, array.bytes());
  }
  void operator()(const std::string& text) const { append_bytes(out, bytes_of(text)); }
  void operator()(const Bytes& bytes) const { append_bytes(out, bytes); }
  void operator()(const std::vector<std::string>& texts) const {
    for (const std::string& text : texts) append_sized(out, bytes_of(text));
  }
  void operator()(const std::vector<Mask>& masks) const {
    for (const Mask& mask : masks) {
      append_count(out, mask.width);
      append_count(out, mask.height);
      append_numbers(out, mask.runs);
      append_numbers(out, mask.values);
    }
  }
};

Value read_value(const Field& field, const Payload& stored) {
  if (is_picture(field)) return stored.copy();
  if (!stored.is_in_memory()) return std::vector{MaskTiles(stored).read_all()};
  const ByteSpan payload = stored.front();
  ByteReader in(payload);
  switch (field.type) {
    case FieldType::Array: {
      Shape shape = field.shape;
      for (std::int64_t& length : shape) {
        if (length < 0) length = in.read<std::uint32_t>();
      }
      try {
        return Array(field.dtype, std::move(shape), in.rest());
      } catch (const UsageError& error) {
        throw BadData(error.what());
      }
    }
    case FieldType::Text: return std::string(text_of(payload));
    case FieldType::TextList: {
      std::vector<std::string> texts;
      while (!in.empty()) texts.emplace_back(text_of(read_sized(in)));
      return texts;
    }
    case FieldType::Masks: {
      std::vector<Mask> masks;
      while (!in.empty()) {
        masks.push_back({in.read<int>(), in.read<int>(), read_numbers(in), read_numbers(in)});
      }
      return masks;
    }
    default: return Bytes(payload.begin(), payload.end());
  }
}

}  // namespace

Bytes encode_record(const Record& record, const Schema& schema, const SeekIndexes& indexes) {
  Bytes out(kChecksumBytes);
  std::size_t room = 512;
  for (const auto& entry : record.fields) {
    if (const auto* bytes = std::get_if<Bytes>(&entry.second)) room += bytes->size();
  }
  for (const auto& entry : indexes) room += entry.second.size();
  out.reserve(room);
  const auto append_index_of = [&](std::string_view name, std::uint16_t number) {
    const auto found = indexes.find(name);
    if (found == indexes.end() || found->second.empty()) return;
    append(out, number);
    append_sized(out, found->second);
  };
  append_count(out, record.width);
  append_count(out, record.height);
  append_sized(out, bytes_of(record.key));
  for (std::size_t i = 0; i < schema.fields.size(); ++i) {
    const auto found = record.fields.find(schema.fields[i].name);
    if (found == record.fields.end()) continue;
    append(out, static_cast<std::uint16_t>(i));
    append_count(out, 0);
    const std::size_t start = out.size();
    std::visit(AppendValue{out, schema.fields[i]}, found->second);
    store(&out[start - 4], static_cast<std::uint32_t>(out.size() - start));
    if (schema.fields[i].name != fields::kImage)
      append_index_of(schema.fields[i].name, static_cast<std::uint16_t>(i));
  }
  append_index_of(fields::kImage, kSeekIndexEntry);
  check_record_size(out.size());
  return out;
}

void check_record_size(std::size_t bytes) {
  if (bytes > kMaxRecordBytes)
    throw BadData(cat("the record has ", bytes, " bytes, past the limit of 2 GiB; split it"));
}

void seal(std::span<std::uint8_t> value, std::uint64_t seed) {
  store(value.data(), hash(ByteSpan(value).subspan(kChecksumBytes), seed));
}

bool is_sealed(ByteSpan value, std::uint64_t seed) {
  return value.size() >= kChecksumBytes &&
         load<std::uint64_t>(value.data()) == hash(value.subspan(kChecksumBytes), seed);
}

void check_seal(ByteSpan value, std::uint64_t seed) {
  if (!is_sealed(value, seed)) throw BadData(kWrongChecksum);
}

std::string_view record_key(ByteSpan value) {
  ByteReader in(value);
  in.take(kChecksumBytes + 8);
  return text_of(read_sized(in));
}

void RecordView::parse_head(ByteReader& in) {
  key = {};
  label = -1;
  image = seek_index = {};
  new_labels = {};
  label_is_given = false;
  entries.clear();
  width = static_cast<int>(in.read<std::uint32_t>() & ~kInPieces);
  height = in.read<int>();
  key = text_of(read_sized(in));
}

void RecordView::add(const Field& field, const Payload& payload) {
  entries.push_back({&field, payload});
  if (field.type == FieldType::Image && !is_camera(field)) image = payload;
  if (field.name == std::string_view(fields::kLabel))
    label = ByteReader(payload.front()).read<std::int64_t>();
}

void RecordView::parse(ByteSpan value, const Schema& schema, RecordBody* body) {
  bytes = value.size();
  key = {};
  const bool in_pieces = is_in_pieces(value);
  ByteReader in(in_pieces ? value.first(std::min(head_bytes(value), value.size())) : value);
  in.take(kChecksumBytes);
  parse_head(in);
  if (in_pieces) in.take(kBodyFactsBytes);
  ByteRange rest;
  while (!in.empty()) {
    const auto number = in.read<std::uint16_t>();
    rest = {rest.end, rest.end + (in_pieces ? in.read<std::uint32_t>() : 0)};
    const Payload payload(read_sized(in), body, rest);
    if (number == kSeekIndexEntry) {
      seek_index = payload;
      continue;
    }
    if (number >= schema.fields.size()) throw BadData("it has a field that the schema lacks");
    const Field& field = schema.fields[number];
    if (!payload.is_in_memory() && !is_picture(field) && field.name != fields::kSegmentation)
      throw BadData("a field of it is in pieces, and cannot be; pack the dataset again");
    if (is_picture(field) && !entries.empty() && entries.back().field == &field) {
      entries.back().seek_index = payload;
      continue;
    }
    add(field, payload);
  }
  // A size that the value cannot hold must not be allocated.
  if (body != nullptr && rest.end > body->size())
    throw BadData("its fields are larger than it is; pack the dataset again");
  for (Entry& entry : entries) {
    if (entry.field->type == FieldType::Image && !is_camera(*entry.field))
      entry.seek_index = seek_index;
  }
}

Value RecordView::Entry::value() const { return read_value(*field, payload); }

bool RecordView::Entry::is_indexed() const {
  return !seek_index.empty() ||
         (is_picture(*field) && identify(payload.front()) == ImageFormat::Coefficients);
}

bool RecordView::has_indexed_image() const {
  const Entry* entry = find(fields::kImage);
  return entry != nullptr && entry->is_indexed();
}

const RecordView::Entry* RecordView::find(std::string_view name) const {
  const auto found =
      std::ranges::find_if(entries, [&](const Entry& entry) { return entry.field->name == name; });
  return found == entries.end() ? nullptr : &*found;
}

Record RecordView::to_record(bool with_image, bool with_masks) const {
  return to_record_of([&](const Field& field) {
    return (with_image || !is_picture(field)) && (with_masks || field.name != fields::kMasks);
  });
}

Record RecordView::to_record_of(const std::function<bool(const Field&)>& wanted) const {
  Record record{std::string(key), {}, width, height};
  for (const Entry& entry : entries) {
    if (wanted(*entry.field))
      record.fields[entry.field->name] = read_value(*entry.field, entry.payload);
  }
  const auto per_box = [&](std::string_view name) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      return entry.field->per_box && entry.field->name == name;
    });
  };
  if (!new_labels.empty()) relabel(record, new_labels, per_box);
  if (label_is_given) record.fields[fields::kLabel] = Array::scalar(label);
  return record;
}

}  // namespace stoker
