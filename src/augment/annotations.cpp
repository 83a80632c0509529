#include "augment/annotations.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"

namespace stoker {
namespace {

template <class T>
T* find(Record& record, std::string_view name) {
  const auto found = record.fields.find(name);
  return found == record.fields.end() ? nullptr : std::get_if<T>(&found->second);
}

template <class Visit>
void for_each_mask(Record& record, const Visit& visit) {
  for (const char* name : {fields::kMasks, fields::kSegmentation}) {
    if (auto* masks = find<std::vector<Mask>>(record, name)) std::ranges::for_each(*masks, visit);
  }
}

void move_span(const Axis& axis, bool clip, float& low, float& high) {
  if (axis.flipped) std::swap(low, high);
  for (float* edge : {&low, &high}) {
    const double moved = axis.map(*edge);
    *edge = static_cast<float>(clip ? std::clamp<double>(moved, 0, axis.size) : moved);
  }
}

void move_keypoints(const Plan& plan, const Schema& schema, bool clip, Array& keypoints) {
  const Array before = keypoints;
  const auto from = before.values<float>();
  const auto to = keypoints.values<float>();
  const auto per_box = static_cast<std::size_t>(keypoints.shape()[1]);
  const bool swap = plan.x.flipped && !schema.keypoint_flip.empty();
  for (std::size_t i = 0; i < to.size() / 3; ++i) {
    const float* point =
        &from[3 * (swap ? i - i % per_box + schema.keypoint_flip[i % per_box] : i)];
    const double x = plan.x.map(point[0]);
    const double y = plan.y.map(point[1]);
    const bool inside = x >= 0 && x <= plan.x.size && y >= 0 && y <= plan.y.size;
    const bool present = point[2] != 0 && (inside || !clip);
    to[3 * i] = present ? static_cast<float>(x) : 0;
    to[3 * i + 1] = present ? static_cast<float>(y) : 0;
    to[3 * i + 2] = present ? point[2] : 0;
  }
}

/// The source pixel under the centre of each output pixel.
std::vector<std::int64_t> nearest(const Axis& axis, int length) {
  std::vector<std::int64_t> pixels(axis.size);
  for (int i = 0; i < axis.size; ++i) {
    pixels[i] = std::clamp(static_cast<int>(axis.origin + (i + 0.5) * axis.step), 0, length - 1);
  }
  if (axis.flipped) std::ranges::reverse(pixels);
  return pixels;
}

void add_run(Mask& mask, bool binary, std::uint32_t value, std::uint32_t length) {
  if (binary && mask.runs.empty()) mask.runs.push_back(0);
  if (!mask.runs.empty() && value == (binary ? (mask.runs.size() - 1) % 2 : mask.values.back())) {
    mask.runs.back() += length;
    return;
  }
  mask.runs.push_back(length);
  if (!binary) mask.values.push_back(value);
}

/// Nearest-neighbour resampling that works on the runs.
Mask move_mask(const Plan& plan, const Mask& mask) {
  std::vector<std::int64_t> ends;
  ends.reserve(mask.runs.size());
  for (const std::uint32_t run : mask.runs) ends.push_back((ends.empty() ? 0 : ends.back()) + run);
  const bool binary = mask.values.empty();
  if (mask.width != plan.source_width || mask.height != plan.source_height || ends.empty() ||
      ends.back() != std::int64_t{mask.width} * mask.height ||
      (!binary && mask.values.size() != ends.size())) {
    throw DataError("a mask does not fit its image; make it again at the image's size");
  }

  Mask moved{plan.x.size, plan.y.size};
  const auto rows = nearest(plan.y, mask.height);
  for (const std::int64_t column : nearest(plan.x, mask.width)) {
    const std::int64_t top = column * mask.height;
    for (auto row = rows.begin(); row != rows.end();) {
      const auto run =
          static_cast<std::size_t>(std::ranges::upper_bound(ends, top + *row) - ends.begin());
      const auto next = std::partition_point(row, rows.end(), [&](std::int64_t y) {
        return top + y < ends[run] && top + y >= ends[run] - mask.runs[run];
      });
      add_run(moved, binary, binary ? run % 2 : mask.values[run], next - row);
      row = next;
    }
  }
  return moved;
}

}  // namespace

void follow_plan(const Plan& plan, const Schema& schema, bool clip, Record& record) {
  record.width = plan.x.size;
  record.height = plan.y.size;
  if (plan.is_identity()) return;
  if (auto* boxes = find<Array>(record, fields::kBoxes)) {
    const auto edges = boxes->values<float>();
    for (std::size_t i = 0; i < edges.size(); i += 4) {
      move_span(plan.x, clip, edges[i], edges[i + 2]);
      move_span(plan.y, clip, edges[i + 1], edges[i + 3]);
    }
  }
  if (auto* keypoints = find<Array>(record, fields::kKeypoints)) {
    move_keypoints(plan, schema, clip, *keypoints);
  }
  for_each_mask(record, [&](Mask& mask) { mask = move_mask(plan, mask); });
}

Mask mask_of(int width, int height, std::span<const std::int32_t> pixels, bool binary) {
  Mask mask{width, height};
  for (int x = 0; x < width; ++x) {
    for (std::size_t at = x; at < pixels.size(); at += width) add_run(mask, binary, pixels[at], 1);
  }
  return mask;
}

void transpose_annotations(Record& record) {
  std::swap(record.width, record.height);
  for (const auto& [name, stride] : {std::pair{fields::kBoxes, 2}, {fields::kKeypoints, 3}}) {
    auto* points = find<Array>(record, name);
    for (std::size_t i = 0; points != nullptr && i < points->size(); i += stride) {
      std::swap(points->values<float>()[i], points->values<float>()[i + 1]);
    }
  }
  for_each_mask(record, [](Mask& mask) {
    std::vector<std::int32_t> columns;  // which are the result's rows
    for (std::size_t run = 0; run < mask.runs.size(); ++run) {
      columns.insert(columns.end(), mask.runs[run],
                     static_cast<std::int32_t>(mask.values.empty() ? run % 2 : mask.values[run]));
    }
    mask = mask_of(mask.height, mask.width, columns, mask.values.empty());
  });
}

}  // namespace stoker
