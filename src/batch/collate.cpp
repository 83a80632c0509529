#include "batch/collate.h"

#include <algorithm>
#include <cstring>

#include "base/array_rows.h"
#include "base/errors.h"
#include "batch/buffer_pool.h"
#include "record/original_size.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

class Collator {
 public:
  Collator(const PipelineSettings& settings, std::span<const Record> records,
           const Allocator& allocator, Batch& batch)
      : settings_(settings), records_(records), allocator_(allocator), batch_(batch), offsets_{0} {
    for (const Record& record : records) {
      const auto count = static_cast<std::int64_t>(box_count(record));
      offsets_.push_back(offsets_.back() + count);
      most_boxes_ = std::max(most_boxes_, count);
    }
  }

  void add(const Field& field) {
    if (is_original_size(field)) return;  // the placements have it
    if (field.type == FieldType::Array && field.name != fields::kLabel) add_array(field);
    if (field.type == FieldType::Text) {
      auto& texts = batch_.texts[field.name];
      for (const Record& record : records_)
        texts.push_back(record.has(field.name) ? record.get<std::string>(field.name) : "");
    }
  }

  /// After all fields.
  void finish_boxes() {
    const bool flat = settings_.boxes.flat;
    Tensor counts =
        allocate_tensor(allocator_, DType::Int64, {std::ssize(records_) + (flat ? 1 : 0)});
    const auto values = counts.values<std::int64_t>();
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = flat ? offsets_[i] : offsets_[i + 1] - offsets_[i];
    batch_.fields[unused_name(settings_.schema, flat ? "box_offsets" : "box_counts")] = counts;
    for (std::size_t i = 0; i < records_.size(); ++i) format_boxes(i);
  }

 private:
  bool is_flat(const Field& field) const { return field.per_box && settings_.boxes.flat; }
  const Array* array_in(std::size_t i, const Field& field) const {
    return records_[i].has(field.name) ? &records_[i].get<Array>(field.name) : nullptr;
  }

  /// `shape` is that of one sample.
  Tensor allocate(const Field& field, DType dtype, Shape shape, int padding) const {
    if (field.per_box && !shape.empty()) shape[0] = is_flat(field) ? offsets_.back() : most_boxes_;
    if (!is_flat(field)) shape.insert(shape.begin(), std::ssize(records_));
    Tensor tensor = allocate_tensor(allocator_, dtype, std::move(shape));
    std::memset(tensor.data.get(), padding, tensor.size() * size_of(dtype));
    return tensor;
  }
  /// Where a sample's values start, and their strides.
  std::pair<std::uint8_t*, std::span<const std::int64_t>> slot(const Field& field,
                                                               const Tensor& tensor,
                                                               std::size_t i) const {
    const std::int64_t row = tensor.size() == 0 ? 0
                             : is_flat(field)   ? offsets_[i]
                                                : static_cast<std::int64_t>(i);
    return {static_cast<std::uint8_t*>(tensor.data.get()) +
                row * tensor.strides[0] * size_of(tensor.dtype),
            std::span(tensor.strides).subspan(is_flat(field) ? 0 : 1)};
  }

  void add_array(const Field& field) {
    Shape shape;
    std::size_t varying = 0;  // dimensions up to the last one that varies
    for (std::size_t d = 0; d < field.shape.size(); ++d) {
      shape.push_back(std::max<std::int64_t>(field.shape[d], 0));
      if (field.shape[d] < 0) varying = d + 1;
      for (std::size_t i = 0; i < records_.size(); ++i) {
        if (const Array* array = array_in(i, field))
          shape[d] = std::max(shape[d], array->shape()[d]);
      }
    }
    const Tensor& values = batch_.fields[field.name] =
        allocate(field, field.dtype, shape, field.name == fields::kBoxLabels ? 0xFF : 0);
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const auto [to, strides] = slot(field, values, i);
      if (const Array* array = array_in(i, field)) copy_into_corner(*array, strides, to);
    }

    const bool follows_boxes =
        field.per_box && varying == 1 && (field.name != fields::kBoxes || is_flat(field));
    if (!field.optional && (varying == 0 || follows_boxes)) return;
    shape.resize(varying);
    const Tensor& real = batch_.fields[unused_name(settings_.schema, field.name + "_mask")] =
        allocate(field, DType::Bool, shape, 0);
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const Array* array = array_in(i, field);
      if (array == nullptr) continue;
      const auto to = slot(field, real, i);
      for_each_row(std::span(array->shape()).first(varying), to.second, 0,
                   [&](std::int64_t offset, std::int64_t length) {
                     std::memset(to.first + offset, 1, length);
                   });
    }
  }

  /// A sample's real values in a per-box field; none without the field.
  template <class T>
  std::span<T> values_of(const char* name, std::size_t i) const {
    const Field* field = settings_.schema.find(name);
    const Array* array = field == nullptr ? nullptr : array_in(i, *field);
    if (array == nullptr) return {};
    return {reinterpret_cast<T*>(slot(*field, batch_.fields.at(name), i).first), array->size()};
  }

  void format_boxes(std::size_t i) const {
    const steps::FormatBoxes& wanted = settings_.boxes;
    const float size[2] = {static_cast<float>(wanted.normalized ? records_[i].width : 1),
                           static_cast<float>(wanted.normalized ? records_[i].height : 1)};
    const auto edges = values_of<float>(fields::kBoxes, i);
    for (std::size_t pair = 0; pair < edges.size() / 2; ++pair) {
      const std::size_t axis = pair % 2;
      float& first = edges[pair / 2 * 4 + axis];
      float& second = edges[pair / 2 * 4 + axis + 2];
      if (wanted.format != steps::BoxFormat::Xyxy) second -= first;
      if (wanted.format == steps::BoxFormat::Cxcywh) first += second / 2;
      first /= size[axis];
      second /= size[axis];
    }
    const auto points = values_of<float>(fields::kKeypoints, i);
    for (std::size_t at = 0; at < points.size(); ++at) points[at] /= at % 3 < 2 ? size[at % 3] : 1;
    for (std::int64_t& label : values_of<std::int64_t>(fields::kBoxLabels, i))
      label += label >= 0 ? wanted.label_offset : 0;
  }

  const PipelineSettings& settings_;
  std::span<const Record> records_;
  const Allocator& allocator_;
  Batch& batch_;
  std::vector<std::int64_t> offsets_;
  std::int64_t most_boxes_ = 0;
};

/// What a value shows of the field that it belongs to.
Field field_like(const std::string& name, const Value& value) {
  if (const auto* array = std::get_if<Array>(&value))
    return Field::array(name, array->dtype(), array->shape());
  return std::holds_alternative<std::string>(value) ? Field::text(name) : Field::bytes(name);
}

/// The fields that custom steps have added without declaring them, as these records show them.
std::map<std::string, Field> undeclared_fields(const Schema& schema,
                                               std::span<const Record> records) {
  std::map<std::string, Field> found;
  for (const Record& record : records) {
    for (const auto& [name, value] : record.fields) {
      if (schema.find(name) != nullptr) continue;
      const Field own = field_like(name, value);
      Field& field = found.try_emplace(name, own).first->second;
      if (own.type != field.type || own.dtype != field.dtype ||
          own.shape.size() != field.shape.size()) {
        throw UsageError(
            cat("a custom step gave the field '", name, "' of '", record.key,
                "' another type or number of dimensions than in the rest of its batch; give "
                "all the same, or declare the field in adds"));
      }
      for (std::size_t d = 0; d < own.shape.size(); ++d) {
        if (own.shape[d] != field.shape[d]) field.shape[d] = -1;
      }
    }
  }
  for (auto& entry : found) {
    entry.second.optional = !std::ranges::all_of(
        records, [&](const Record& record) { return record.has(entry.first); });
  }
  return found;
}

}  // namespace

std::string unused_name(const Schema& schema, std::string name) {
  while (schema.find(name) != nullptr) name += '_';
  return name;
}

void collate_fields(const PipelineSettings& settings, const Allocator& allocator, Batch& batch) {
  const std::span<const Record> records = batch.records;
  Collator collator(settings, records, allocator, batch);
  for (const Field& field : settings.schema.fields) collator.add(field);
  if (settings.undeclared_fields) {
    for (const auto& entry : undeclared_fields(settings.schema, records))
      collator.add(entry.second);
  }
  if (settings.schema.find(fields::kBoxes) != nullptr) collator.finish_boxes();
}

}  // namespace stoker
