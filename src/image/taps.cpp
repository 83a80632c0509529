#include "image/taps.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace stoker {
namespace {

constexpr std::uint32_t kBothHalves = 0x10001;

/// The weights of a shape at fine steps from its centre, since a sine for each tap would cost more
/// than the resample.
class ShapeTable {
 public:
  static constexpr int kStepsPerPixel = 2048;
  static constexpr int kLast = 3 * kStepsPerPixel;

  explicit ShapeTable(FilterShape shape) {
    for (int i = 0; i <= kLast; ++i)
      weights_[i] = static_cast<float>(weight_of(shape, (i + 0.5) / kStepsPerPixel));
  }
  float at(float steps) const {
    return weights_[std::min(static_cast<int>(std::abs(steps)), kLast)];
  }

 private:
  std::array<float, kLast + 1> weights_{};
};

const ShapeTable& table_of(FilterShape shape) {
  static const ShapeTable bicubic(FilterShape::Bicubic);
  static const ShapeTable lanczos(FilterShape::Lanczos);
  static const ShapeTable aliased(FilterShape::BicubicAliased);
  if (is_aliased(shape)) return aliased;
  return shape == FilterShape::Bicubic ? bicubic : lanczos;
}

/// The samples of a reduced plane that an axis may use. Those at the ends count only as far as they
/// lie within its window.
struct Window {
  Window(const Axis& axis, int reduction)
      : low(axis.low / reduction),
        high(divide_up(axis.high, reduction)),
        low_share(static_cast<float>((low + 1) * reduction - axis.low) /
                  static_cast<float>(reduction)),
        high_share(static_cast<float>(axis.high - (high - 1) * reduction) /
                   static_cast<float>(reduction)) {}

  float share_of(int sample, float weight) const {
    return weight * (sample == low ? low_share : 1) * (sample == high - 1 ? high_share : 1);
  }

  int low;
  int high;
  float low_share;
  float high_share;
};

}  // namespace

void Taps::reset(int outputs, int count) {
  count_ = count;
  first_.resize(outputs);
  weights_.assign(static_cast<std::size_t>(outputs) * count, 0);
}

void Taps::find_range() {
  begin_ = std::min(first_.front(), first_.back());
  end_ = std::max(first_.front(), first_.back()) + count_;
}

void Taps::build(const Axis& axis, FilterShape shape, int reduction) {
  signed_ = !is_triangle(shape);
  if (signed_) return build_lobes(axis, shape, reduction);
  build_triangle(axis, stretch_of(shape, axis.step), reduction);
}

// The inner loops of these two run over the outputs, so that the compiler can vectorise them.
template <class Shape>
void Taps::add_up_weights(const Axis& axis, int reduction, double radius, Shape weight_at) {
  const Window window(axis, reduction);
  const int size = axis.size;
  reset(size, std::min(static_cast<int>(std::ceil(2 * radius)), window.high - window.low));
  offsets_.resize(size);
  sums_.resize(weights_.size() + size);

  const double step = axis.step / reduction;
  const double start = axis.origin / reduction + step / 2 - 0.5;
  const int last_first = window.high - count_;
  const int from = axis.flipped ? size - 1 : 0;
  const int direction = axis.flipped ? -1 : 1;
  int* first = first_.data();
  float* offsets = offsets_.data();
  for (int i = 0; i < size; ++i) {
    const double center = start + (from + i * direction) * step;
    first[i] = std::min(std::max(static_cast<int>(center - radius + 1), window.low), last_first);
    offsets[i] = static_cast<float>(first[i] - center);
  }
  std::fill_n(sums_.begin(), size, 0.0F);
  for (int t = 0; t < count_; ++t) {
    const float* before = sums_of(t);
    float* sums = sums_of(t + 1);
    const auto tap = static_cast<float>(t);
    if (reduction == 1) {  // every sample lies wholly within the window
      for (int i = 0; i < size; ++i) sums[i] = before[i] + weight_at(offsets[i] + tap);
      continue;
    }
    for (int i = 0; i < size; ++i)
      sums[i] = before[i] + window.share_of(first[i] + t, weight_at(offsets[i] + tap));
  }
  find_range();
}

void Taps::round_weights(int whole, int lift) {
  const int size = outputs();
  const std::ptrdiff_t count = count_;
  const float* totals = sums_of(count_);
  scales_.resize(size);
  for (int i = 0; i < size; ++i) scales_[i] = static_cast<float>(whole) / totals[i];
  // Rounding the running sum makes the weights add up exactly.
  const float half = static_cast<float>(lift) + 0.5F;
  rounded_.assign(size, lift);
  steps_.resize(size);
  int* rounded = rounded_.data();
  std::uint32_t* steps = steps_.data();
  const float* scales = scales_.data();
  for (int t = 0; t < count; ++t) {
    const float* sums = sums_of(t + 1);
    for (int i = 0; i < size; ++i) {
      const int sum = static_cast<int>(sums[i] * scales[i] + half);
      steps[i] = static_cast<std::uint16_t>(sum - rounded[i]) * kBothHalves;
      rounded[i] = sum;
    }
    // Apart, so that the loop above is vectorised.
    std::uint32_t* weights = weights_.data() + t;
#pragma GCC unroll 4
    for (int i = 0; i < size; ++i) weights[i * count] = steps[i];
  }
}

void Taps::build_triangle(const Axis& axis, double wanted, int reduction) {
  // A reduced IDCT has already averaged `reduction` pixels, so the triangle narrows until the two
  // together blur as much as Pillow's one.
  const double radius = std::sqrt(wanted * wanted - (reduction * reduction - 1) / 2.0) / reduction;
  const auto reach = static_cast<float>(radius);
  add_up_weights(axis, reduction, radius,
                 [reach](float offset) { return std::max(reach - std::abs(offset), 0.0F); });
  // At the edge of a padded image, the triangle may just miss the window. The nearest tap serves.
  const float* totals = sums_of(count_);
  for (int i = 0; i < axis.size; ++i) {
    if (totals[i] != 0) continue;
    for (int taps = offsets_[i] > 0 ? 1 : count_; taps <= count_; ++taps) sums_of(taps)[i] = 1;
  }
  round_weights(kOne, 0);
}

void Taps::build_lobes(const Axis& axis, FilterShape shape, int reduction) {
  const double stretch = stretch_of(shape, axis.step) / reduction;
  const ShapeTable& table = table_of(shape);
  const auto table_step = static_cast<float>(ShapeTable::kStepsPerPixel / stretch);
  add_up_weights(axis, reduction, radius_of(shape) * stretch,
                 [&table, table_step](float offset) { return table.at(offset * table_step); });
  // The running sum may dip below 0, where a conversion would round the other way.
  round_weights(kSignedOne, 2 * kSignedOne);
}

void Taps::build_for_chroma(const Taps& full, int length, bool smooth) {
  signed_ = full.signed_;
  reset(full.outputs(), std::min(full.count_ / 2 + 2, length));
  for (int i = 0; i < outputs(); ++i) {
    const int first = std::clamp((full.first_[i] - 1) >> 1, 0, length - count_);
    std::uint32_t* weights = &weights_[static_cast<std::size_t>(i) * count_];
    for (int t = 0; t < full.count_; ++t) {
      // An upsampled pixel is three parts its own sample and one part the nearer neighbour.
      const int pixel = full.first_[i] + t;
      const std::uint32_t bits = full.weights_[static_cast<std::size_t>(i) * full.count_ + t] >> 16;
      const int weight = signed_ ? static_cast<std::int16_t>(bits) : static_cast<int>(bits);
      const int shared = smooth ? (weight + 2) >> 2 : 0;
      const int neighbour = std::clamp(pixel / 2 + pixel % 2 * 2 - 1, 0, length - 1);
      weights[pixel / 2 - first] += weight - shared;
      weights[neighbour - first] += shared;
    }
    for (int t = 0; t < count_; ++t) weights[t] = (weights[t] & 0xFFFF) * kBothHalves;
    first_[i] = first;
  }
  find_range();
}

}  // namespace stoker
