#include "store/record_format.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"

namespace stoker {
namespace {

/// Stands for the seek index where an entry has its field's number.
constexpr std::uint16_t kSeekIndexEntry = 0xFFFF;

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
  std::vector<std::uint32_t> numbers;
  for (ByteReader list(read_sized(in)); !list.empty();) {
    numbers.push_back(list.read<std::uint32_t>());
  }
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

Value read_value(const Field& field, ByteSpan payload) {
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
        throw DataError(error.what());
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

Bytes encode_record(const Record& record, const Schema& schema, ByteSpan seek_index) {
  Bytes out(kChecksumBytes);
  if (record.has(fields::kImage)) out.reserve(record.image().size() + seek_index.size() + 512);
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
  }
  if (!seek_index.empty()) {
    append(out, kSeekIndexEntry);
    append_sized(out, seek_index);
  }
  if (out.size() > kMaxRecordBytes) {
    throw DataError(
        cat("the record has ", out.size(), " bytes, past the limit of 2 GiB; split it"));
  }
  return out;
}

void seal(Bytes& value, std::uint64_t seed) {
  store(value.data(), hash(ByteSpan(value).subspan(kChecksumBytes), seed));
}

void check_seal(ByteSpan value, std::uint64_t seed) {
  if (value.size() < kChecksumBytes ||
      load<std::uint64_t>(value.data()) != hash(value.subspan(kChecksumBytes), seed)) {
    throw DataError("it is damaged (its checksum is wrong); copy or pack the dataset again");
  }
}

std::string_view record_key(ByteSpan value) {
  ByteReader in(value);
  in.take(kChecksumBytes + 8);
  return text_of(read_sized(in));
}

void RecordView::parse(ByteSpan value, const Schema& schema) {
  bytes = value.size();
  key = {};
  label = -1;
  image = seek_index = {};
  new_labels = {};
  label_is_given = false;
  entries.clear();

  ByteReader in(value);
  in.take(kChecksumBytes);
  width = in.read<int>();
  height = in.read<int>();
  key = text_of(read_sized(in));
  while (!in.empty()) {
    const auto number = in.read<std::uint16_t>();
    const ByteSpan payload = read_sized(in);
    if (number == kSeekIndexEntry) {
      seek_index = payload;
      continue;
    }
    if (number >= schema.fields.size()) throw DataError("it has a field that the schema lacks");
    const Field& field = schema.fields[number];
    entries.push_back({&field, payload});
    if (field.type == FieldType::Image) image = payload;
    if (field.name == fields::kLabel) label = ByteReader(payload).read<std::int64_t>();
  }
}

Record RecordView::to_record(bool with_image, bool with_masks) const {
  Record record{std::string(key), {}, width, height};
  for (const Entry& entry : entries) {
    const std::string& name = entry.field->name;
    if ((!with_image && name == fields::kImage) || (!with_masks && name == fields::kMasks))
      continue;
    record.fields[name] = read_value(*entry.field, entry.payload);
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
