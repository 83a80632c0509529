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
    if (sample == low) weight *= low_share;
    if (sample == high - 1) weight *= high_share;
    return weight;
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
  signed_ = shape != FilterShape::Bilinear;
  if (signed_) return build_lobes(axis, shape, reduction);
  build_triangle(axis, reduction);
}

void Taps::build_triangle(const Axis& axis, int reduction) {
  // A reduced IDCT has already averaged `reduction` pixels, so the triangle narrows until the two
  // together blur as much as Pillow's one.
  const double wanted = std::max(axis.step, 1.0);
  const double radius = std::sqrt(wanted * wanted - (reduction * reduction - 1) / 2.0) / reduction;
  const Window window(axis, reduction);
  reset(axis.size, std::min(static_cast<int>(std::ceil(2 * radius)), window.high - window.low));
  sums_.resize(count_);

  const auto reach = static_cast<float>(radius);
  const double step = axis.step / reduction;
  const double start = axis.origin / reduction + step / 2 - 0.5;
  for (int i = 0; i < axis.size; ++i) {
    const double center = start + (axis.flipped ? axis.size - 1 - i : i) * step;
    const int first =
        std::clamp(static_cast<int>(center - radius + 1), window.low, window.high - count_);
    const auto offset = static_cast<float>(first - center);
    float sum = 0;
    for (int t = 0; t < count_; ++t) {
      const float weight = std::max(reach - std::abs(offset + static_cast<float>(t)), 0.0F);
      sums_[t] = sum += window.share_of(first + t, weight);
    }
    if (sum == 0) {  // at the edge of a padded image, the triangle may just miss the window
      std::fill(sums_.begin() + (offset > 0 ? 0 : count_ - 1), sums_.end(), sum = 1);
    }
    // Rounding the running sum makes the weights add up exactly.
    const float scale = kOne / sum;
    std::uint32_t* weights = &weights_[static_cast<std::size_t>(i) * count_];
    std::uint32_t before = 0;
    for (int t = 0; t < count_; ++t) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): never negative, and lround is a slow call
      const auto now = static_cast<std::uint32_t>(static_cast<int>(sums_[t] * scale + 0.5F));
      weights[t] = (now - before) * kBothHalves;
      before = now;
    }
    first_[i] = first;
  }
  find_range();
}

void Taps::build_lobes(const Axis& axis, FilterShape shape, int reduction) {
  const double stretch = std::max(axis.step, 1.0) / reduction;
  const double radius = radius_of(shape) * stretch;
  const Window window(axis, reduction);
  reset(axis.size, std::min(static_cast<int>(std::ceil(2 * radius)), window.high - window.low));
  sums_.resize(count_);

  const ShapeTable& table = table_of(shape);
  const auto table_step = static_cast<float>(ShapeTable::kStepsPerPixel / stretch);
  const double step = axis.step / reduction;
  const double start = axis.origin / reduction + step / 2 - 0.5;
  for (int i = 0; i < axis.size; ++i) {
    const double center = start + (axis.flipped ? axis.size - 1 - i : i) * step;
    const int first =
        std::clamp(static_cast<int>(center - radius + 1), window.low, window.high - count_);
    const auto offset = static_cast<float>(first - center);
    float sum = 0;
    for (int t = 0; t < count_; ++t) {
      const float weight = table.at((offset + static_cast<float>(t)) * table_step);
      sums_[t] = sum += window.share_of(first + t, weight);
    }
    const float scale = kSignedOne / sum;
    std::uint32_t* weights = &weights_[static_cast<std::size_t>(i) * count_];
    // The running sum may dip below 0, where a conversion would round the other way.
    constexpr int kLift = 2 * kSignedOne;
    int before = kLift;
    for (int t = 0; t < count_; ++t) {
      const auto now = static_cast<int>(sums_[t] * scale + (kLift + 0.5F));
      weights[t] = static_cast<std::uint16_t>(now - before) * kBothHalves;
      before = now;
    }
    first_[i] = first;
  }
  find_range();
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
