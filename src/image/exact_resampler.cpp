#include "image/exact_resampler.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "image/kernels/exact_filter.h"

namespace stoker {
namespace {

constexpr std::int32_t kWholeWeight = 1 << kExactFractionBits;

/// By how many pixels the resize shortens the axis, before any crop that follows it.
long pixels_lost(const Axis& axis) {
  const int length = axis.high - axis.low;
  return length - std::lround(length / axis.step);
}

}  // namespace

void ExactResampler::Weights::pick_nearest(const Axis& axis) {
  count = 1;
  values.assign(stride, kWholeWeight);
  // Pillow adds up the steps from the edge. Where a centre lies between two pixels, the rounding of
  // that sum decides.
  const auto cropped = std::lround((axis.origin - axis.low) / axis.step);
  double center = axis.step / 2;
  for (long i = 0; i < cropped; ++i) center += axis.step;
  for (int& pixel : first) {
    pixel = std::min(axis.low + static_cast<int>(center), axis.high - 1);
    center += axis.step;
  }
  if (axis.flipped) std::ranges::reverse(first);
}

void ExactResampler::Weights::weigh(const Axis& axis, FilterShape shape) {
  const double stretch = stretch_of(shape, axis.step);
  const double radius = radius_of(shape) * stretch;
  count = std::min(static_cast<int>(std::ceil(2 * radius)), axis.high - axis.low);
  values.assign(static_cast<std::size_t>(stride) * count, 0);
  std::vector<double> weights(count);
  for (int i = 0; i < axis.size; ++i) {
    const double center = axis.origin + ((axis.flipped ? axis.size - 1 - i : i) + 0.5) * axis.step;
    first[i] =
        std::clamp(static_cast<int>(std::lround(center - radius)), axis.low, axis.high - count);
    for (int t = 0; t < count; ++t)
      weights[t] = weight_of(shape, (first[i] + t + 0.5 - center) / stretch);
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::size_t t = 0; t < weights.size(); ++t) {
      const double scaled = weights[t] / sum * kWholeWeight;
      values[t * stride + i] = static_cast<std::int32_t>(scaled + std::copysign(0.5, scaled));
    }
  }
}

void ExactResampler::Weights::build(const Axis& axis, FilterShape shape) {
  first.resize(axis.size);
  stride = round_up(axis.size, kExactLanes);
  if (shape == FilterShape::Nearest || axis.copies()) {
    pick_nearest(axis);
  } else {
    weigh(axis, shape);
  }
  begin = std::min(first.front(), first.back());
  end = std::max(first.front(), first.back()) + count;
  for (int& pixel : first) pixel -= begin;
  first.resize(stride);
}

Rect ExactResampler::prepare(const GeometryPlan& plan) {
  across_.build(plan.x, plan.filter);
  down_.build(plan.y, plan.filter);
  down_first_ = pixels_lost(plan.y) > std::max(0L, 2 * pixels_lost(plan.x));
  return {across_.begin, down_.begin, across_.end, down_.end};
}

template <class Filter>
void ExactResampler::fill_rows(const Canvas& to, const Filter& filter) {
  const std::size_t width = to.width;
  const std::size_t stride = round_up(to.width, kExactLanes);
  std::uint8_t* rows = rows_.get(3 * stride);
  for (int y = 0; y < to.height; ++y) {
    for (int c = 0; c < to.channels; ++c) filter(c, y, rows + to.channel_of(c) * stride);
    if (to.interleaved && to.channels == 3) {
      interleave_rows(rows, stride, width, to.at(0, 0, y));
      continue;
    }
    for (int c = 0; c < to.channels; ++c) std::memcpy(to.at(c, 0, y), rows + c * stride, width);
  }
}

void ExactResampler::filter_across(const Canvas& from, const Canvas& to) {
  fill_rows(to, [&](int channel, int y, std::uint8_t* out) {
    filter_row_across(from.at(channel, 0, y), across_.first.data(), across_.values.data(),
                      across_.count, across_.stride, out);
  });
}

void ExactResampler::filter_down(const Canvas& from, const Canvas& to) {
  fill_rows(to, [&](int channel, int y, std::uint8_t* out) {
    filter_row_down(from.at(channel, 0, down_.first[y]), from.width, &down_.values[y], down_.stride,
                    down_.count, round_up(to.width, kExactLanes), out);
  });
}

void ExactResampler::resample(const Canvas& part, const Canvas& canvas) {
  if (down_first_) {
    const Canvas lowered = part.resized(part.width, canvas.height).in(between_);
    filter_down(part, lowered);
    filter_across(lowered, canvas);
  } else {
    const Canvas narrowed = part.resized(canvas.width, part.height).in(between_);
    filter_across(part, narrowed);
    filter_down(narrowed, canvas);
  }
}

}  // namespace stoker
