#include "image/annotations.h"

#include <cstring>

#include "base/array_rows.h"
#include "image/oriented_boxes.h"
#include "record/box_rows.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

void append_array(const Field& field, const std::array<Record*, 2>& both,
                  const std::array<std::int64_t, 2>& counts) {
  Shape shape = field.shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    shape[d] = std::max<std::int64_t>(shape[d], 0);
    for (Record* record : both) {
      if (const auto* array = find_field<Array>(*record, field.name)) {
        shape[d] = std::max(shape[d], array->shape()[d]);
      }
    }
  }
  shape[0] = counts[0] + counts[1];
  const Shape strides = row_major_strides(shape);
  Bytes bytes(shape[0] * strides[0] * size_of(field.dtype));
  const std::size_t row_bytes = strides[0] * size_of(field.dtype);
  for (std::size_t i = 0; i < 2; ++i) {
    std::uint8_t* rows = bytes.data() + i * counts[0] * row_bytes;
    if (const auto* array = find_field<Array>(*both[i], field.name)) {
      copy_into_corner(*array, strides, rows);
    } else if (is_floating(field.dtype) && !is_reserved_name(field.name)) {
      std::fill_n(rows, counts[i] * row_bytes, kByteOfNan);
    }
  }
  const bool fits = std::ranges::count(shape, 0) == 0;
  both[0]->fields[field.name] = fits ? Array(field.dtype, shape, bytes) : Array(field.dtype, shape);
}

template <class T>
void append_list(const Field& field, const std::array<Record*, 2>& both,
                 const std::array<std::int64_t, 2>& counts, const T& absent) {
  std::vector<T> all;
  for (std::size_t i = 0; i < 2; ++i) {
    if (auto* rows = find_field<std::vector<T>>(*both[i], field.name)) {
      std::ranges::move(*rows, std::back_inserter(all));
    } else {
      all.insert(all.end(), counts[i], absent);
    }
  }
  both[0]->fields[field.name] = std::move(all);
}

}  // namespace

std::span<float> box_edges(Record& record) { return floats_in(record, fields::kBoxes); }

std::span<float> box_corners(Record& record) {
  std::span<float> found;
  for_each_array(record, Motion::Corners, [&](std::span<float> corners) {
    if (corners.size() == 2 * box_edges(record).size()) found = corners;
  });
  return found;
}

int count_keypoints(Record& record, std::size_t box) {
  const auto points = floats_in(record, fields::kKeypoints);
  const std::size_t per_box = points.size() / (box_edges(record).size() / 4);
  int count = 0;
  for (std::size_t at = box * per_box; at < (box + 1) * per_box; at += 3)
    count += points[at + 2] != 0 ? 1 : 0;
  return count;
}

void move_points(const Matrix& matrix, Record& record) {
  if (record.fields.empty()) return;
  for_each_array(record, Motion::Boxes, [&](std::span<float> edges) {
    for (std::size_t i = 0; i < edges.size(); i += 4) {
      Corners box = matrix.map(box_at(edges, i / 4));
      // A box that was stored inside out stays so, for a later step to drop.
      if (edges[i] > edges[i + 2]) std::swap(box[0], box[2]);
      if (edges[i + 1] > edges[i + 3]) std::swap(box[1], box[3]);
      std::ranges::copy(box, &edges[i]);
    }
  });
  for_each_array(record, Motion::Points, [&](std::span<float> points) {
    for (std::size_t i = 0; i < points.size(); i += 3) {
      if (points[i + 2] != 0) std::ranges::copy(matrix.map(points[i], points[i + 1]), &points[i]);
    }
  });
  const std::span<float> corners = box_corners(record);
  for (std::size_t i = 0; i < corners.size(); i += 2)
    std::ranges::copy(matrix.map(corners[i], corners[i + 1]), &corners[i]);
  // A turn would widen the upright box beyond the corners.
  const std::span<float> edges = matrix.keeps_axes() ? std::span<float>() : box_edges(record);
  for (std::size_t i = 0; !corners.empty() && i < edges.size(); ++i) {
    const Corners bounds = bounds_of_quad(quad_at(corners, i / 4));
    edges[i] = static_cast<float>(std::clamp<double>(edges[i], bounds[i % 2], bounds[i % 2 + 2]));
  }
}

void clip_box_edges(Record& record) {
  const float size[2] = {static_cast<float>(record.width), static_cast<float>(record.height)};
  for_each_array(record, Motion::Boxes, [&](std::span<float> edges) {
    for (std::size_t i = 0; i < edges.size(); ++i)
      edges[i] = std::clamp(edges[i], 0.0F, size[i % 2]);
  });
}

void clip_points(Record& record) {
  const float size[2] = {static_cast<float>(record.width), static_cast<float>(record.height)};
  for_each_array(record, Motion::Points, [&](std::span<float> points) {
    for (std::size_t i = 0; i < points.size(); i += 3) {
      if (points[i] < 0 || points[i] > size[0] || points[i + 1] < 0 || points[i + 1] > size[1]) {
        std::fill_n(&points[i], 3, 0.0F);
      }
    }
  });
}

void swap_keypoints(const Schema& schema, Record& record) {
  const auto points = floats_in(record, fields::kKeypoints);
  const std::size_t per_box = schema.keypoint_flip.size();
  if (per_box == 0) return;
  const std::vector<float> before(points.begin(), points.end());
  for (std::size_t i = 0; i < points.size() / 3; ++i) {
    std::copy_n(&before[3 * (i - i % per_box + schema.keypoint_flip[i % per_box])], 3,
                &points[3 * i]);
  }
}

bool has_masks(const Record& record) {
  return std::ranges::any_of(kFieldKinds, [&](const FieldKind& kind) {
    return kind.motion == Motion::Masks && record.has(kind.name);
  });
}

void move_masks(MaskMover mover, std::uint32_t fill, Record& record) {
  for_each_mask(record, [&](Mask& mask) { mask = mover.move(mask, fill); });
}

void follow_plan(const GeometryPlan& plan, Record& record) {
  record.width = plan.x.size;
  record.height = plan.y.size;
  if (plan.is_identity()) return;
  move_points(plan.matrix(), record);
  if (has_masks(record)) move_masks(MaskMover(plan), 0, record);
}

void transpose_annotations(Record& record) {
  const Matrix transpose{0, 1, 0, 1, 0, 0};
  std::swap(record.width, record.height);
  for (const auto& [motion, stride] :
       {std::pair{Motion::Boxes, 2}, {Motion::Points, 3}, {Motion::Corners, 2}}) {
    for_each_array(record, motion, [stride = stride](std::span<float> values) {
      for (std::size_t i = 0; i < values.size(); i += stride) std::swap(values[i], values[i + 1]);
    });
  }
  for_each_mask(record, [&](Mask& mask) {
    mask = MaskMover({mask.width, mask.height}, transpose, {mask.height, mask.width}).move(mask, 0);
  });
}

void keep_boxes(const Schema& schema, const std::vector<bool>& keep, Record& record) {
  for (const Field& field : schema.fields) {
    if (field.per_box && record.has(field.name)) keep_rows(keep, record.fields[field.name]);
  }
}

void append_boxes(const Schema& schema, Record& from, Record& to) {
  const std::array both{&to, &from};
  const std::array<std::int64_t, 2> counts{std::ssize(box_edges(to)) / 4,
                                           std::ssize(box_edges(from)) / 4};
  const Mask empty{to.width, to.height, {static_cast<std::uint32_t>(to.width * to.height)}};
  for (const Field& field : schema.fields) {
    if (!field.per_box || (!from.has(field.name) && !to.has(field.name))) continue;
    if (field.type == FieldType::Array) append_array(field, both, counts);
    if (field.type == FieldType::Masks) append_list(field, both, counts, empty);
    if (field.type == FieldType::TextList) append_list(field, both, counts, std::string());
  }
}

}  // namespace stoker
