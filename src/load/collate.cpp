#include "load/collate.h"

#include <algorithm>
#include <cstring>

#include "load/buffer_pool.h"

namespace stoker {
namespace {

/// Calls `visit(offset, length)` for each innermost row that a box of `shape` has in the corner of
/// a larger row-major array, in order.
template <class Visit>
void for_each_row(std::span<const std::int64_t> shape, std::span<const std::int64_t> strides,
                  std::int64_t offset, const Visit& visit) {
  if (shape.size() <= 1) {
    if (shape.empty() || shape[0] > 0) visit(offset, shape.empty() ? 1 : shape[0]);
    return;
  }
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    for_each_row(shape.subspan(1), strides.subspan(1), offset + i * strides[0], visit);
  }
}

const Array* array_in(const Record& record, const Field& field) {
  return record.has(field.name) ? &record.get<Array>(field.name) : nullptr;
}

/// `shape` starts with the batch's size. `fill_row(array, to, offset in the array, length)`.
template <class FillRow>
Tensor gather(const Field& field, std::span<const Record> records, const Allocator& allocator,
              DType dtype, const Shape& shape, int padding, const FillRow& fill_row) {
  Tensor tensor = allocate_tensor(allocator, dtype, shape);
  auto* data = static_cast<std::uint8_t*>(tensor.data.get());
  std::memset(data, padding, tensor.size() * size_of(dtype));
  for (std::size_t i = 0; i < records.size(); ++i) {
    const Array* array = array_in(records[i], field);
    if (array == nullptr) continue;
    std::int64_t done = 0;
    for_each_row(std::span(array->shape()).first(shape.size() - 1),
                 std::span(tensor.strides).subspan(1),
                 static_cast<std::int64_t>(i) * tensor.strides[0], [&](auto offset, auto length) {
                   fill_row(*array, data + offset * size_of(dtype), done, length);
                   done += length;
                 });
  }
  return tensor;
}

void collate_array(const Schema& schema, const Field& field, std::span<const Record> records,
                   const Allocator& allocator, Batch& batch) {
  Shape shape{std::ssize(records)};
  std::size_t varying = 0;  // dimensions up to the last one that varies
  for (std::size_t d = 0; d < field.shape.size(); ++d) {
    shape.push_back(std::max<std::int64_t>(field.shape[d], 0));
    if (field.shape[d] >= 0) continue;
    varying = d + 1;
    for (const Record& record : records) {
      if (const Array* array = array_in(record, field))
        shape.back() = std::max(shape.back(), array->shape()[d]);
      if (field.per_box && d == 0 && record.has(fields::kBoxes)) {
        shape.back() = std::max(shape.back(), record.get<Array>(fields::kBoxes).shape()[0]);
      }
    }
  }
  const std::size_t element = size_of(field.dtype);
  batch.fields[field.name] = gather(
      field, records, allocator, field.dtype, shape, field.name == fields::kBoxLabels ? 0xFF : 0,
      [&](const Array& array, std::uint8_t* to, std::int64_t from, std::int64_t length) {
        std::memcpy(to, array.bytes().data() + from * element, length * element);
      });

  const bool follows_boxes = field.per_box && varying == 1 && field.name != fields::kBoxes;
  if (!field.optional && (varying == 0 || follows_boxes)) return;
  shape.resize(1 + varying);
  std::string name = field.name + "_mask";
  while (schema.find(name) != nullptr) name += '_';
  batch.fields[name] = gather(field, records, allocator, DType::Bool, shape, 0,
                              [](const Array& /*array*/, std::uint8_t* to, std::int64_t /*from*/,
                                 std::int64_t length) { std::memset(to, 1, length); });
}

}  // namespace

void collate_fields(const Schema& schema, std::span<const Record> records,
                    const Allocator& allocator, Batch& batch) {
  for (const Field& field : schema.fields) {
    if (field.type == FieldType::Array && field.name != fields::kLabel) {
      collate_array(schema, field, records, allocator, batch);
    } else if (field.type == FieldType::Text) {
      auto& texts = batch.texts[field.name];
      for (const Record& record : records) {
        texts.push_back(record.has(field.name) ? record.get<std::string>(field.name) : "");
      }
    }
  }
}

}  // namespace stoker
