#include "image/band_resampler.h"

#include <cmath>

namespace stoker {
namespace {

/// The pixels around a point along one axis, and their weights.
struct Neighbours {
  Neighbours(double place, FilterShape shape) {
    if (shape == FilterShape::Nearest) {
      first = static_cast<int>(std::floor(place));
      return;
    }
    count = shape == FilterShape::Bilinear ? 2 : 4;
    first = static_cast<int>(std::floor(place - 0.5)) + 1 - count / 2;
    for (int i = 0; i < count; ++i)
      weights[i] = static_cast<float>(weight_of(shape, first + i + 0.5 - place));
  }

  int first = 0;
  int count = 1;
  std::array<float, 4> weights{1};
};

/// Pixels beyond the edges are fill. Bicubic weights can be negative, so that filter repeats the
/// edges instead, as it does for 8-bit pictures.
template <class T>
T sample_between(const Canvas& from, int channel, const Neighbours& across, const Neighbours& down,
                 T fill) {
  const auto value_at = [&](int x, int y) {
    const int column = std::clamp(x, 0, from.width - 1);
    const int row = std::clamp(y, 0, from.height - 1);
    const bool is_fill = across.count != 4 && (column != x || row != y);
    return is_fill ? fill : *from.samples_at<T>(channel, column, row);
  };
  if (across.count == 1) return value_at(across.first, down.first);
  float sum = 0;
  for (int j = 0; j < down.count; ++j) {
    for (int i = 0; i < across.count; ++i) {
      const float weight = across.weights[i] * down.weights[j];
      if (weight != 0) sum += weight * value_at(across.first + i, down.first + j);
    }
  }
  return rounded_to<T>(sum);
}

template <class T>
void warp_samples(const Canvas& from, const Matrix& back, FilterShape shape, const Canvas& to,
                  const std::array<T, kMaxChannels>& fills) {
  const double reach = shape == FilterShape::Bilinear ? 0.5 : 0;
  for (int y = 0; y < to.height; ++y) {
    for (int x = 0; x < to.width; ++x) {
      const auto [u, v] = back.map(x + 0.5, y + 0.5);
      const bool shows = back.depth(x + 0.5, y + 0.5) > 0 && u >= -reach &&
                         u < from.width + reach && v >= -reach && v < from.height + reach;
      const Neighbours across(shows ? u : 0, shape);
      const Neighbours down(shows ? v : 0, shape);
      for (int c = 0; c < to.channels; ++c)
        *to.samples_at<T>(c, x, y) =
            shows ? sample_between(from, c, across, down, fills[c]) : fills[c];
    }
  }
}

}  // namespace

void BandResampler::Weights::add_filtered(const Axis& axis, FilterShape shape, int output) {
  const double stretch = stretch_of(shape, axis.step);
  const double radius = radius_of(shape) * stretch;
  const double center =
      axis.origin + ((axis.flipped ? axis.size - 1 - output : output) + 0.5) * axis.step;
  const int low = std::max(static_cast<int>(std::floor(center - radius + 0.5)), axis.low);
  const int high = std::min(static_cast<int>(std::ceil(center + radius - 0.5)), axis.high);
  const auto weight_at = [&](int pixel) {
    return weight_of(shape, (pixel + 0.5 - center) / stretch);
  };
  double sum = 0;
  for (int pixel = low; pixel < high; ++pixel) sum += weight_at(pixel);
  // At the edge of a padded image, the filter may just miss the pixels. The nearest one serves.
  if (sum <= 0) {
    first.push_back(axis.nearest(output));
    values.push_back(1);
    return;
  }
  first.push_back(low);
  for (int pixel = low; pixel < high; ++pixel)
    values.push_back(static_cast<float>(weight_at(pixel) / sum));
}

void BandResampler::Weights::build(const Axis& axis, FilterShape shape) {
  only_picks = shape == FilterShape::Nearest || axis.copies();
  first.clear();
  values.clear();
  starts = {0};
  begin = axis.high;
  end = axis.low;
  for (int output = 0; output < axis.size; ++output) {
    if (only_picks) {
      first.push_back(axis.nearest(output));
      values.push_back(1);
    } else {
      add_filtered(axis, shape, output);
    }
    begin = std::min(begin, first.back());
    end = std::max(end, first.back() + static_cast<int>(values.size() - starts.back()));
    starts.push_back(values.size());
  }
}

Rect BandResampler::prepare(const GeometryPlan& plan) {
  across_.build(plan.x, plan.filter);
  down_.build(plan.y, plan.filter);
  return {across_.begin, down_.begin, across_.end, down_.end};
}

template <class T>
void BandResampler::pick(const Plane& plane, T* out) const {
  const int left = across_.begin;
  for (const int y : down_.first) {
    const T* row = plane.samples_at<T>(left, y);
    for (const int x : across_.first) *out++ = row[x - left];
  }
}

template <class T>
void BandResampler::filter(const Plane& plane, T* out) {
  const int width = across_.end - across_.begin;
  for (std::size_t y = 0; y < down_.first.size(); ++y) {
    row_.assign(width, 0);
    float* sums = row_.data();
    int source = down_.first[y];
    for (std::size_t tap = down_.starts[y]; tap < down_.starts[y + 1]; ++tap) {
      const T* row = plane.samples_at<T>(across_.begin, source++);
      const float weight = down_.values[tap];
      for (int x = 0; x < width; ++x) sums[x] += weight * row[x];
    }
    for (std::size_t x = 0; x < across_.first.size(); ++x) {
      const float* in = sums + (across_.first[x] - across_.begin);
      float sum = 0;
      for (std::size_t tap = across_.starts[x]; tap < across_.starts[x + 1]; ++tap)
        sum += across_.values[tap] * *in++;
      *out++ = rounded_to<T>(sum);
    }
  }
}

void BandResampler::resample(const Planes& planes, const Canvas& canvas) {
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) {
    for (int c = 0; c < canvas.channels; ++c) {
      T* out = canvas.samples_at<T>(c, 0, 0);
      if (across_.only_picks && down_.only_picks) {
        pick(planes[c], out);
      } else {
        filter(planes[c], out);
      }
    }
  });
}

void warp_bands(const Canvas& from, const Matrix& matrix, FilterShape shape, const RgbColor& fill,
                const Canvas& to) {
  with_sample_type(to.sample_bytes, [&]<class T>(T /*type*/) {
    std::array<T, kMaxChannels> fills{};
    for (int c = 0; c < to.channels; ++c) fills[c] = rounded_to<T>(to.fill_of(c, fill));
    warp_samples(from, matrix.inverse(), shape, to, fills);
  });
}

}  // namespace stoker
