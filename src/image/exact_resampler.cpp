#include "image/exact_resampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stoker {
namespace {

constexpr int kFractionBits = 22;
constexpr std::int32_t kWholeWeight = 1 << kFractionBits;

std::uint8_t byte_of_sum(std::int32_t sum) {
  return static_cast<std::uint8_t>(std::clamp((sum + kWholeWeight / 2) >> kFractionBits, 0, 255));
}

/// By how many pixels the resize shortens the axis, before any crop that follows it.
long pixels_lost(const Axis& axis) {
  const int length = axis.high - axis.low;
  return length - std::lround(length / axis.step);
}

}  // namespace

void ExactResampler::Weights::pick_nearest(const Axis& axis) {
  count = 1;
  values.assign(axis.size, kWholeWeight);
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
  const double stretch = std::max(axis.step, 1.0);
  const double radius = radius_of(shape) * stretch;
  count = std::min(static_cast<int>(std::ceil(2 * radius)), axis.high - axis.low);
  values.clear();
  std::vector<double> weights(count);
  for (int i = 0; i < axis.size; ++i) {
    const double center = axis.origin + ((axis.flipped ? axis.size - 1 - i : i) + 0.5) * axis.step;
    first[i] =
        std::clamp(static_cast<int>(std::lround(center - radius)), axis.low, axis.high - count);
    for (int t = 0; t < count; ++t)
      weights[t] = weight_of(shape, (first[i] + t + 0.5 - center) / stretch);
    const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights)
      values.push_back(static_cast<std::int32_t>(std::lround(weight / sum * kWholeWeight)));
  }
}

void ExactResampler::Weights::build(const Axis& axis, FilterShape shape) {
  first.resize(axis.size);
  if (shape == FilterShape::Nearest || axis.copies()) {
    pick_nearest(axis);
  } else {
    weigh(axis, shape);
  }
  begin = std::min(first.front(), first.back());
  end = std::max(first.front(), first.back()) + count;
}

Rect ExactResampler::prepare(const GeometryPlan& plan) {
  across_.build(plan.x, plan.filter);
  down_.build(plan.y, plan.filter);
  down_first_ = pixels_lost(plan.y) > std::max(0L, 2 * pixels_lost(plan.x));
  return {across_.begin, down_.begin, across_.end, down_.end};
}

void ExactResampler::filter_across(const Canvas& from, const Canvas& to) const {
  const std::size_t step = to.interleaved ? to.channels : 1;
  for (int c = 0; c < to.channels; ++c) {
    for (int y = 0; y < to.height; ++y) {
      const std::uint8_t* row = from.at(c, 0, y);
      std::uint8_t* out = to.at(to.channel_of(c), 0, y);
      const std::int32_t* weights = across_.values.data();
      for (const int start : across_.first) {
        const std::uint8_t* pixels = row + (start - across_.begin);
        *out = byte_of_sum(std::inner_product(weights, weights + across_.count, pixels, 0));
        out += step;
        weights += across_.count;
      }
    }
  }
}

void ExactResampler::filter_down(const Canvas& from, const Canvas& to) {
  const std::size_t step = to.interleaved ? to.channels : 1;
  for (int c = 0; c < to.channels; ++c) {
    for (int y = 0; y < to.height; ++y) {
      sums_.assign(to.width, 0);
      for (int t = 0; t < down_.count; ++t) {
        const std::uint8_t* row = from.at(c, 0, down_.first[y] - down_.begin + t);
        const std::int32_t weight = down_.values[static_cast<std::size_t>(y) * down_.count + t];
        for (std::size_t x = 0; x < sums_.size(); ++x) sums_[x] += row[x] * weight;
      }
      std::uint8_t* out = to.at(to.channel_of(c), 0, y);
      for (std::size_t x = 0; x < sums_.size(); ++x) out[x * step] = byte_of_sum(sums_[x]);
    }
  }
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
