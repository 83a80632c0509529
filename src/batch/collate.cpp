#include "batch/collate.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "augment/token_masking.h"
#include "base/array_rows.h"
#include "base/errors.h"
#include "base/scratch.h"
#include "batch/buffer_pool.h"
#include "image/oriented_boxes.h"
#include "record/field_kinds.h"
#include "record/original_size.h"
#include "record/schema_rules.h"
#include "text/text.h"

namespace stoker {
namespace {

std::string last_word_of(std::string_view name) {
  const std::vector<std::string_view> parts = words(name, "_. ");
  return parts.empty() ? "" : lower(parts.back());
}

bool holds_integers(const Field& field) {
  return !is_floating(field.dtype) && field.dtype != DType::Bool;
}

/// Whether the field is a list of labels, such as a text's tokens or their tags.
bool holds_labels(const Field& field) {
  if (field.per_box || field.shape.empty() || !holds_integers(field)) return false;
  return field.name == "label_ids" || std::ranges::count(words("label labels target targets tags"),
                                                         last_word_of(field.name)) > 0;
}

/// Whether it is a number that only names something, as "image_id" does.
bool holds_an_id(const Field& field) {
  return field.shape.empty() && holds_integers(field) && last_word_of(field.name) == "id";
}

/// Integers in the type Int64 or Float64.
Array widened(const Array& array, DType dtype) {
  Array wide(dtype, array.shape());
  for (std::size_t i = 0; i < array.size(); ++i) {
    if (dtype == DType::Int64) {
      wide.values<std::int64_t>()[i] = array.integer(i);
    } else {
      wide.values<double>()[i] = array.number(i);
    }
  }
  return wide;
}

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
    const bool is_a_list =
        field.type == FieldType::Array && field.shape == Shape{-1} && !field.per_box;
    if (settings_.tokens && is_a_list) return add_list(field, *settings_.tokens);
    if (field.type == FieldType::Array && field.name != fields::kLabel) add_array(field);
    if (field.type == FieldType::Text) {
      auto& texts = batch_.texts[field.name];
      for (const Record& record : records_)
        texts.push_back(record.has(field.name) ? record.get<std::string>(field.name) : "");
    }
  }

  /// Tells a language model which of its tokens are padding, unless the records do.
  void add_attention_mask() {
    const auto real = batch_.fields.find("input_ids_mask");
    if (real == batch_.fields.end() || batch_.fields.contains("attention_mask") ||
        settings_.schema.find(real->first) != nullptr || real->second.dtype != DType::Bool ||
        real->second.shape.size() != 2)
      return;
    const Tensor mask = allocate_tensor(allocator_, DType::Int64, real->second.shape);
    std::ranges::copy(real->second.values<bool>(), mask.values<std::int64_t>().begin());
    batch_.fields["attention_mask"] = mask;
  }

  /// Lists where each record of a batch of packs starts, as attention kernels take it.
  void add_sequence_starts() {
    const auto positions = batch_.fields.at(kPositionIds).values<std::int64_t>();
    require(positions.size() <= INT32_MAX,
            "a batch of packs may have 2^31 - 1 tokens; lower batch_size");
    const Tensor& starts = batch_.fields["cu_seqlens"] =
        allocate_tensor(allocator_, DType::Int32, {std::ranges::count(positions, 0) + 1});
    auto out = starts.values<std::int32_t>().begin();
    for (std::size_t i = 0; i <= positions.size(); ++i) {
      if (i == positions.size() || positions[i] == 0) *out++ = static_cast<std::int32_t>(i);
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
    batch_.box_rows = {{}, {offsets_.begin(), offsets_.end()}, flat};
    for (const Field& field : settings_.schema.fields) {
      if (field.per_box) batch_.box_rows.fields.push_back(field.name);
    }
    for (std::size_t i = 0; i < records_.size(); ++i) format_boxes(i);
    const Field* oriented = settings_.schema.find(fields::kOrientedBoxes);
    if (oriented != nullptr && oriented->as_optional() == Field::oriented_boxes().as_optional())
      format_oriented(*oriented);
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

  /// An absent number is NaN, for which an integer that the dataset may lack becomes a float.
  bool becomes_float(const Field& field) const {
    return field.optional && field.shape.empty() && !is_floating(field.dtype) &&
           !holds_an_id(field) && settings_.schema.find(field.name) != nullptr &&
           !settings_.added_fields.contains(field.name);
  }

  void add_values(const Field& field, const Shape& shape, std::size_t varying) {
    const bool is_plain = settings_.plain_columns.contains(field.name);
    const bool pads_labels = !is_plain && (varying > 0 || field.optional) && holds_labels(field);
    DType dtype = pads_labels ? DType::Int64 : field.dtype;
    if (!is_plain && becomes_float(field)) dtype = DType::Float64;
    const Tensor& values = batch_.fields[field.name] =
        allocate(field, dtype, shape, field.name == fields::kBoxLabels ? 0xFF : 0);
    if (pads_labels) std::ranges::fill(values.values<std::int64_t>(), kIgnoredLabel);
    // A list that is absent is empty, and so are absent boxes and keypoints.
    const bool absent_is_nan =
        is_floating(dtype) && varying == (field.per_box ? 1 : 0) && !is_reserved_name(field.name);
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const auto [to, strides] = slot(field, values, i);
      const Array* array = array_in(i, field);
      if (array != nullptr && dtype == field.dtype) {
        copy_into_corner(*array, strides, to);
      } else if (array != nullptr) {
        if (dtype == DType::Float64) require_exact_as_float(field, i);
        copy_into_corner(widened(*array, dtype), strides, to);
      } else if (absent_is_nan && values.size() > 0) {
        const std::int64_t count =
            field.per_box ? (offsets_[i + 1] - offsets_[i]) * strides[0] : values.strides[0];
        std::memset(to, kByteOfNan, count * size_of(dtype));
      } else if (holds_an_id(field)) {
        std::memset(to, 0xFF, size_of(dtype));  // -1, as for a label
      }
    }
  }

  void require_exact_as_float(const Field& field, std::size_t i) const {
    if (std::abs(array_in(i, field)->number()) < 0x1p53) return;
    throw UsageError(cat("some records lack the field '", field.name,
                         "', so it comes as floats with NaN, but its value in '", records_[i].key,
                         "' is too large for that; add the step plain_column to keep integers"));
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
    add_values(field, shape, varying);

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

  void add_list(const Field& field, const steps::FormatTokens& format) {
    const auto length_of = [&](std::size_t i) {
      const Array* array = array_in(i, field);
      const auto length = static_cast<std::int64_t>(array == nullptr ? 0 : array->size());
      return format.max_length == 0 ? length : std::min<std::int64_t>(length, format.max_length);
    };
    std::int64_t width = 0;
    for (std::size_t i = 0; i < records_.size(); ++i) width = std::max(width, length_of(i));
    width = round_up<std::int64_t>(width, format.multiple);
    const DType dtype =
        holds_integers(field) && field.dtype != DType::UInt64 ? DType::Int64 : field.dtype;
    const Tensor& values = batch_.fields[field.name] = allocate(field, dtype, {width}, 0);
    const Tensor& real = batch_.fields[unused_name(settings_.schema, field.name + "_mask")] =
        allocate(field, DType::Bool, {width}, 0);
    if (dtype == DType::Int64 && (field.name == format.field || holds_labels(field)))
      std::ranges::fill(values.values<std::int64_t>(),
                        field.name == format.field ? format.pad_token : kIgnoredLabel);
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const std::int64_t length = length_of(i);
      if (length == 0) continue;
      const std::int64_t start =
          static_cast<std::int64_t>(i) * width + (format.left ? width - length : 0);
      const std::uint8_t* from = array_in(i, field)->bytes().data();
      std::fill_n(&real.values<bool>()[start], length, true);
      if (dtype == DType::Int64) {
        widen_integers(from, field.dtype, values.values<std::int64_t>().subspan(start, length));
      } else {
        std::memcpy(static_cast<std::uint8_t*>(values.data.get()) + start * size_of(dtype), from,
                    length * size_of(dtype));
      }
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

  void format_edges(std::span<float> edges, std::array<float, 2> size) const {
    const steps::FormatBoxes& wanted = settings_.boxes;
    for (std::size_t pair = 0; pair < edges.size() / 2; ++pair) {
      const std::size_t axis = pair % 2;
      float& first = edges[pair / 2 * 4 + axis];
      float& second = edges[pair / 2 * 4 + axis + 2];
      if (wanted.format != steps::BoxFormat::Xyxy) second -= first;
      if (wanted.format == steps::BoxFormat::Cxcywh) first += second / 2;
      first /= size[axis];
      second /= size[axis];
    }
  }

  void format_oriented(const Field& field) const {
    const bool as_corners = settings_.boxes.oriented == steps::OrientedFormat::Corners;
    const Tensor formatted =
        as_corners ? batch_.fields.at(field.name) : allocate(field, DType::Float32, {0, 5}, 0);
    for (std::size_t i = 0; i < records_.size(); ++i) {
      const auto corners = values_of<float>(fields::kOrientedBoxes, i);
      const std::size_t step = as_corners ? 8 : 5;
      const std::span values(reinterpret_cast<float*>(slot(field, formatted, i).first),
                             corners.size() / 8 * step);
      for (std::size_t box = 0; !as_corners && box < corners.size() / 8; ++box)
        std::ranges::copy(smallest_rectangle(quad_at(corners, box)), &values[5 * box]);
      for (std::size_t at = 0; settings_.boxes.normalized && at < values.size(); ++at) {
        if (as_corners || at % 5 < 4)
          values[at] /=
              static_cast<float>(at % step % 2 == 0 ? records_[i].width : records_[i].height);
      }
    }
    batch_.fields[field.name] = formatted;
  }

  void format_boxes(std::size_t i) const {
    const steps::FormatBoxes& wanted = settings_.boxes;
    const std::array size{static_cast<float>(wanted.normalized ? records_[i].width : 1),
                          static_cast<float>(wanted.normalized ? records_[i].height : 1)};
    for (const FieldKind& kind : kFieldKinds) {
      if (kind.motion == Motion::Boxes) format_edges(values_of<float>(kind.name, i), size);
      if (kind.motion != Motion::Points) continue;
      const auto points = values_of<float>(kind.name, i);
      for (std::size_t at = 0; at < points.size(); ++at)
        points[at] /= at % 3 < 2 ? size[at % 3] : 1;
    }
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
  // Boxes cannot follow the pixels that a mix brings in, so a mixed batch has none.
  const bool has_boxes = settings.schema.find(fields::kBoxes) != nullptr && !settings.mix;
  for (const Field& field : settings.schema.fields) {
    if (has_boxes || !field.per_box) collator.add(field);
  }
  if (settings.undeclared_fields) {
    for (const auto& entry : undeclared_fields(settings.schema, records))
      collator.add(entry.second);
  }
  collator.add_attention_mask();
  if (settings.joining && std::holds_alternative<steps::PackTokens>(*settings.joining))
    collator.add_sequence_starts();
  if (has_boxes) collator.finish_boxes();
}

void detail::throw_no_tensor(std::string_view name, bool is_text,
                             const std::vector<std::string>& names) {
  throw UsageError(cat("the batch has no tensor '", name, "'",
                       is_text ? ", which is in its texts" : "", "; it has ",
                       names.empty() ? "none" : join(names)));
}

}  // namespace stoker
