#include "batch/heatmap_tensors.h"

#include <cmath>

#include "base/errors.h"
#include "batch/buffer_pool.h"
#include "image/kernels/clear.h"
#include "image/matrix.h"
#include "record/field_kinds.h"

namespace stoker {
namespace {

constexpr const char* kHeatmaps = "heatmaps";
constexpr const char* kTrackIds = "track_ids";

std::string name_of_maps(std::size_t number) {
  return number == 0 ? kHeatmaps : cat(kHeatmaps, "_", number);
}

/// A sample's part of a field, cleared.
template <class T>
std::span<T> cleared_row(const Batch& batch, const std::string& name, std::size_t row) {
  const Tensor& tensor = batch.fields.at(name);
  const std::span<T> values =
      tensor.values<T>().subspan(row * tensor.strides[0], tensor.strides[0]);
  constexpr std::size_t kBeyondTheCache = 1 << 20;
  auto* bytes = reinterpret_cast<std::uint8_t*>(values.data());
  if (values.size_bytes() < kBeyondTheCache) {
    std::fill_n(bytes, values.size_bytes(), 0);
  } else {
    clear_past_caches(bytes, bytes + values.size_bytes());
  }
  return values;
}

/// The heatmaps of one sample.
class Maps {
 public:
  Maps(const Batch& batch, const std::string& name, std::size_t row)
      : count(batch.fields.at(name).shape[1]),
        height(batch.fields.at(name).shape[2]),
        width(batch.fields.at(name).shape[3]),
        values_(cleared_row<float>(batch, name, row)) {}

  /// Raises one map to a Gaussian around a cell, up to `radius` cells from it. Returns false if all
  /// of those lie outside.
  bool add(std::int64_t map, std::int64_t x, std::int64_t y, double sigma, std::int64_t radius) {
    const std::int64_t left = std::max<std::int64_t>(x - radius, 0);
    const std::int64_t top = std::max<std::int64_t>(y - radius, 0);
    const std::int64_t right = std::min(x + radius + 1, width);
    const std::int64_t bottom = std::min(y + radius + 1, height);
    if (left >= right || top >= bottom) return false;
    const auto gaussian = [&](std::int64_t distance) {
      return static_cast<float>(
          std::exp(-static_cast<double>(distance * distance) / (2 * sigma * sigma)));
    };
    across_.clear();
    for (std::int64_t column = left; column < right; ++column)
      across_.push_back(gaussian(column - x));
    for (std::int64_t line = top; line < bottom; ++line) {
      float* cells = &values_[(map * height + line) * width + left];
      const float down = gaussian(line - y);
      for (std::size_t i = 0; i < across_.size(); ++i)
        cells[i] = std::max(cells[i], across_[i] * down);
    }
    return true;
  }

  const std::int64_t count;
  const std::int64_t height;
  const std::int64_t width;

 private:
  std::span<float> values_;
  std::vector<float> across_;
};

std::int64_t cell_of(double place) {
  return static_cast<std::int64_t>(std::floor(std::clamp(place, -1e9, 1e9)));
}

void draw(const steps::KeypointHeatmaps& step, std::size_t row, const Batch& batch) {
  Maps maps(batch, kHeatmaps, row);
  const auto weights = cleared_row<float>(batch, "heatmap_weights", row);
  const auto points = floats_in(batch.records[row], fields::kKeypoints);
  for (std::int64_t k = 0; k < maps.count && !points.empty(); ++k) {
    const auto cell = [&](int axis) {
      return cell_of(1.0 * points[3 * k + axis] / step.stride + 0.5);
    };
    if (points[3 * k + 2] != 0 &&
        maps.add(k, cell(0), cell(1), step.sigma, cell_of(3 * step.sigma)))
      weights[k] = 1;
  }
}

/// Marks the cells whose centres show the source's image.
void mark_image(const Placement& placement, int stride, std::int64_t width, std::span<bool> cells) {
  const auto& [first, second, third] = placement.transform;
  const Matrix back = Matrix{first[0],  first[1], first[2], second[0], second[1],
                             second[2], third[0], third[1], third[2]}
                          .inverse();
  for (std::int64_t line = 0; line * width < std::ssize(cells); ++line) {
    const double y = (static_cast<double>(line) + 0.5) * stride;
    if (y >= placement.height) break;
    // Along the line, each side of the source is where some a x + b is 0.
    double begin = 0;
    double end = placement.width;
    const auto keep = [&](double a, double b) {
      if (a > 0) begin = std::max(begin, -b / a);
      if (a < 0) end = std::min(end, -b / a);
      if (a == 0 && b < 0) end = 0;
    };
    const auto keep_within = [&](double a, double b, int length) {
      keep(a, b);
      keep(back.g * length - a, (back.h * y + back.i) * length - b);
    };
    keep_within(back.a, back.b * y + back.c, placement.source_width);
    keep_within(back.d, back.e * y + back.f, placement.source_height);
    const auto column_at = [&](double x) {
      return std::clamp<std::int64_t>(cell_of(x / stride + 0.5), 0, width);
    };
    std::fill_n(cells.data() + line * width + column_at(begin),
                std::max<std::int64_t>(column_at(end) - column_at(begin), 0), true);
  }
}

void draw(const steps::TaggedHeatmaps& step, std::size_t row, const Batch& batch) {
  const auto points = floats_in(batch.records[row], fields::kKeypoints);
  const auto tags = cleared_row<std::int64_t>(batch, "tags", row);
  for (std::size_t number = 0; number < step.strides.size(); ++number) {
    const int stride = step.strides[number];
    Maps maps(batch, name_of_maps(number), row);
    mark_image(batch.placements[row], stride, maps.width,
               cleared_row<bool>(batch, name_of_maps(number) + "_mask", row));
    std::int64_t people = 0;
    for (std::size_t first = 0; first < points.size(); first += 3 * maps.count) {
      bool is_seen = false;
      for (std::int64_t k = 0; k < maps.count; ++k) {
        const float* point = &points[first + 3 * k];
        const std::int64_t x = cell_of(1.0 * point[0] / stride);
        const std::int64_t y = cell_of(1.0 * point[1] / stride);
        if (point[2] == 0 || x < 0 || y < 0 || x >= maps.width || y >= maps.height) continue;
        is_seen = maps.add(k, x, y, step.sigma, cell_of(3 * step.sigma) + 1);
        if (number == 0 && people < step.max_boxes)
          std::ranges::copy(std::array<std::int64_t, 4>{k, y, x, 1},
                            &tags[(people * maps.count + k) * 4]);
      }
      people += is_seen ? 1 : 0;
    }
  }
}

/// CornerNet's radius for an overlap of 0.7. Its roots are not the textbook ones, and every model
/// of that family is trained with them.
std::int64_t radius_for(double width, double height) {
  constexpr double kOverlap = 0.7;
  const auto root = [](double a, double b, double c) {
    return (b + std::sqrt(b * b - 4 * a * c)) / 2;
  };
  const double sum = width + height;
  const double rest = (1 - kOverlap) * width * height;
  return cell_of(std::min({root(1, sum, rest / (1 + kOverlap)), root(4, 2 * sum, rest),
                           root(4 * kOverlap, -2 * kOverlap * sum, -rest)}));
}

void draw(const steps::CenterHeatmaps& step, std::size_t row, const Batch& batch) {
  const Record& record = batch.records[row];
  Maps maps(batch, kHeatmaps, row);
  const auto indices = cleared_row<std::int64_t>(batch, "center_indices", row);
  const auto offsets = cleared_row<float>(batch, "center_offsets", row);
  const auto sizes = cleared_row<float>(batch, "center_sizes", row);
  const auto mask = cleared_row<bool>(batch, "center_mask", row);
  const auto ids = batch.fields.contains("center_ids")
                       ? cleared_row<std::int64_t>(batch, "center_ids", row)
                       : std::span<std::int64_t>();
  const auto edges = floats_in(record, fields::kBoxes);
  for (std::size_t box = 0; box < std::min(edges.size() / 4, mask.size()); ++box) {
    Corners cells{};
    for (std::size_t i = 0; i < 4; ++i) cells[i] = 1.0 * edges[4 * box + i] / step.stride;
    const std::int64_t label =
        record.has(fields::kBoxLabels) ? record.get<Array>(fields::kBoxLabels).integer(box) : 0;
    if (cells[2] <= cells[0] || cells[3] <= cells[1] || label < 0) continue;
    const double x =
        std::clamp((cells[0] + cells[2]) / 2, 0.0, static_cast<double>(maps.width - 1));
    const double y =
        std::clamp((cells[1] + cells[3]) / 2, 0.0, static_cast<double>(maps.height - 1));
    const std::int64_t radius =
        radius_for(std::ceil(cells[2] - cells[0]), std::ceil(cells[3] - cells[1]));
    maps.add(label, cell_of(x), cell_of(y), static_cast<double>(2 * radius + 1) / 6, radius);
    indices[box] = cell_of(y) * maps.width + cell_of(x);
    std::ranges::copy(std::array{x - std::floor(x), y - std::floor(y)}, &offsets[2 * box]);
    std::ranges::copy(std::array{x - cells[0], y - cells[1], cells[2] - x, cells[3] - y},
                      &sizes[4 * box]);
    mask[box] = true;
    if (!ids.empty())
      ids[box] = record.has(kTrackIds) ? record.get<Array>(kTrackIds).integer(box) : -1;
  }
}

void draw(std::monostate /*none*/, std::size_t /*row*/, const Batch& /*batch*/) {}

void require_labels_below(std::int64_t classes, const Batch& batch) {
  for (const Record& record : batch.records) {
    if (!record.has(fields::kBoxLabels)) continue;
    for (const std::int64_t label : record.get<Array>(fields::kBoxLabels).values<std::int64_t>()) {
      if (label < classes) continue;
      throw UsageError(cat("center_heatmaps: '", record.key, "' has the label ", label,
                           ", and there are ", classes, " classes; give the step their number"));
    }
  }
}

}  // namespace

bool allocate_heatmaps(const PipelineSettings& settings, const Allocator& allocator, Batch& batch) {
  if (settings.heatmaps.index() == 0) return false;
  require(!settings.mix && !settings.patches, "heatmaps do not go with mix or format_patches");
  const auto add = [&](const std::string& name, DType dtype, Shape shape) {
    shape.insert(shape.begin(), std::ssize(batch.indices));
    batch.fields[name] = allocate_tensor(allocator, dtype, std::move(shape));
  };
  const auto add_maps = [&](const std::string& name, std::int64_t count, std::int64_t stride) {
    const Shape& images = batch.images.shape;
    add(name, DType::Float32, {count, divide_up(images[2], stride), divide_up(images[3], stride)});
  };
  if (const auto* step = std::get_if<steps::CenterHeatmaps>(&settings.heatmaps)) {
    const std::int64_t classes =
        step->classes != 0 ? step->classes
                           : std::max<std::int64_t>(std::ssize(settings.schema.classes), 1);
    require_labels_below(classes, batch);
    add_maps(kHeatmaps, classes, step->stride);
    add("center_indices", DType::Int64, {step->max_boxes});
    add("center_offsets", DType::Float32, {step->max_boxes, 2});
    add("center_sizes", DType::Float32, {step->max_boxes, 4});
    add("center_mask", DType::Bool, {step->max_boxes});
    const Field* ids = settings.schema.find(kTrackIds);
    if (ids != nullptr && ids->per_box && ids->shape == Shape{-1})
      add("center_ids", DType::Int64, {step->max_boxes});
    return true;
  }
  const std::int64_t keypoints = settings.schema.find(fields::kKeypoints)->shape[1];
  if (const auto* step = std::get_if<steps::KeypointHeatmaps>(&settings.heatmaps)) {
    add_maps(kHeatmaps, keypoints, step->stride);
    add("heatmap_weights", DType::Float32, {keypoints, 1});
    return true;
  }
  const auto& step = std::get<steps::TaggedHeatmaps>(settings.heatmaps);
  add("tags", DType::Int64, {step.max_boxes, keypoints, 4});
  for (std::size_t number = 0; number < step.strides.size(); ++number) {
    const std::string name = name_of_maps(number);
    add_maps(name, keypoints, step.strides[number]);
    add(name + "_mask", DType::Bool, {batch.fields[name].shape[2], batch.fields[name].shape[3]});
  }
  return true;
}

void draw_heatmaps(const PipelineSettings& settings, std::size_t row, const Batch& batch) {
  std::visit([&](const auto& step) { draw(step, row, batch); }, settings.heatmaps);
}

}  // namespace stoker
