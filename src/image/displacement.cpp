#include "image/displacement.h"

#include <cmath>
#include <numeric>

#include "image/annotations.h"

namespace stoker {
namespace {

/// Blurs down the columns, whose ends are mirrored, and returns the result transposed.
std::vector<float> blur_and_transpose(const std::vector<float>& values, int width, int height,
                                      const std::vector<float>& weights) {
  const int radius = static_cast<int>(weights.size()) / 2;
  const int period = std::max(2 * height - 2, 1);
  std::vector<float> blurred(values.size());
  std::vector<float> sums;
  for (int y = 0; y < height; ++y) {
    sums.assign(width, 0);
    for (int t = -radius; t <= radius; ++t) {
      const int place = std::abs(y + t) % period;
      const float* row = &values[static_cast<std::size_t>(std::min(place, period - place)) * width];
      const float weight = weights[t + radius];
      for (int x = 0; x < width; ++x) sums[x] += weight * row[x];
    }
    for (std::size_t x = 0; x < sums.size(); ++x) blurred[x * height + y] = sums[x];
  }
  return blurred;
}

std::vector<float> smooth_noise(Size size, double reach, double sigma, Random& random) {
  std::vector<float> noise(static_cast<std::size_t>(size.width) * size.height);
  for (float& value : noise) value = static_cast<float>(random.uniform(-reach, reach));
  if (sigma == 0) return noise;
  const int radius = static_cast<int>(8 * sigma + 1) / 2;
  std::vector<float> weights;
  for (int t = -radius; t <= radius; ++t)
    weights.push_back(static_cast<float>(std::exp(-0.5 * t * t / (sigma * sigma))));
  const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
  for (float& weight : weights) weight /= sum;
  return blur_and_transpose(blur_and_transpose(noise, size.width, size.height, weights),
                            size.height, size.width, weights);
}

/// Pixels' centres lie at whole coordinates here.
template <class T>
void sample_all_channels(const Canvas& from, float x, float y, const RgbColor& fill, T* out) {
  const auto left = static_cast<int>(std::floor(x));
  const auto top = static_cast<int>(std::floor(y));
  const float across = x - static_cast<float>(left);
  const float down = y - static_cast<float>(top);
  for (int c = 0; c < from.channels; ++c) {
    const auto value = [&](int column, int row) -> float {
      const bool is_inside = column >= 0 && column < from.width && row >= 0 && row < from.height;
      return is_inside ? *from.samples_at<T>(c, column, row) : from.fill_of(c, fill);
    };
    const auto between = [](float first, float second, float share) {
      return share == 0 ? first : first + (second - first) * share;
    };
    const auto in_row = [&](int row) {
      return between(value(left, row), value(left + 1, row), across);
    };
    out[c * from.pixels()] = rounded_to<T>(between(in_row(top), in_row(top + 1), down));
  }
}

}  // namespace

Displacement::Displacement(Size size, double alpha, double sigma, Random& random)
    : size_(size),
      across_(smooth_noise(size, alpha / 2, sigma, random)),
      down_(smooth_noise(size, alpha / 2, sigma, random)) {}

std::array<float, 2> Displacement::at(double x, double y) const {
  const auto pixel = [](double place, int length) {
    return static_cast<std::size_t>(std::fmin(std::fmax(place, 0), length - 1));
  };
  const std::size_t index = pixel(y, size_.height) * size_.width + pixel(x, size_.width);
  return {across_[index], down_[index]};
}

void Displacement::move(const Canvas& from, bool nearest, const RgbColor& fill,
                        const Canvas& to) const {
  const float scale = static_cast<float>(to.width) / static_cast<float>(size_.width);
  with_sample_type(to.sample_bytes, [&]<class T>(T /*type*/) {
    for (int y = 0; y < to.height; ++y) {
      for (int x = 0; x < to.width; ++x) {
        const auto shift = at((x + 0.5) / scale, (y + 0.5) / scale);
        const auto source = [&](int pixel, float by) {
          return static_cast<float>(pixel) + (nearest ? std::round(by * scale) : by * scale);
        };
        sample_all_channels(from, source(x, shift[0]), source(y, shift[1]), fill,
                            to.samples_at<T>(0, x, y));
      }
    }
  });
}

std::array<float, 2> Displacement::moved(double x, double y) const {
  // The field belongs to the places where pixels arrive, so that place is approached in steps.
  std::array<float, 2> shift{};
  for (int round = 0; round < 3; ++round) shift = at(x - shift[0], y - shift[1]);
  return {static_cast<float>(x - shift[0]), static_cast<float>(y - shift[1])};
}

Mask Displacement::moved(const Mask& mask, std::uint32_t fill) const {
  std::vector<std::uint32_t> columns;
  for (std::size_t run = 0; run < mask.runs.size(); ++run)
    columns.insert(columns.end(), mask.runs[run], value_of_run(mask, run));
  const bool is_binary = mask.values.empty();
  return encode_runs(size_.width, size_.height, is_binary, [&](int x, int y) {
    const auto [across, down] = at(x, y);
    const long column = x + std::lround(across);
    const long row = y + std::lround(down);
    const bool is_inside = column >= 0 && column < size_.width && row >= 0 && row < size_.height;
    return is_inside ? columns.at(column * size_.height + row) : is_binary ? 0 : fill;
  });
}

void Displacement::move(Record& record, std::uint32_t fill) const {
  for_each_mask(record, [&](Mask& mask) { mask = moved(mask, fill); });
  for_each_array(record, Motion::Points, [&](std::span<float> points) {
    for (std::size_t i = 0; i < points.size(); i += 3) {
      if (points[i + 2] != 0) std::ranges::copy(moved(points[i], points[i + 1]), &points[i]);
    }
  });
  for_each_array(record, Motion::Boxes, [&](std::span<float> edges) {
    for (std::size_t i = 0; i < edges.size(); i += 4) {
      const auto [x1, y1, x2, y2] = box_at(edges, i / 4);
      const std::array corners{moved(x1, y1), moved(x2, y1), moved(x1, y2), moved(x2, y2)};
      for (std::size_t axis = 0; axis < 2; ++axis) {
        const auto [low, high] =
            std::ranges::minmax(corners, {}, [&](auto one) { return one[axis]; });
        edges[i + axis] = low[axis];
        edges[i + axis + 2] = high[axis];
      }
    }
  });
}

}  // namespace stoker
