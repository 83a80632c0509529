#include "image/taps.h"

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

constexpr std::uint32_t kBothHalves = 0x10001;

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

void Taps::build(const Axis& axis, int reduction) {
  // A reduced IDCT has already averaged `reduction` pixels, so the triangle narrows until the two
  // together blur as much as Pillow's one.
  const double wanted = std::max(axis.step, 1.0);
  const double radius = std::sqrt(wanted * wanted - (reduction * reduction - 1) / 2.0) / reduction;
  const int low = axis.low / reduction;
  const int high = divide_up(axis.high, reduction);
  reset(axis.size, std::min(static_cast<int>(std::ceil(2 * radius)), high - low));
  sums_.resize(count_);

  // The samples at the ends count only as far as they lie within the window.
  const auto cell = static_cast<float>(reduction);
  const float low_share = static_cast<float>((low + 1) * reduction - axis.low) / cell;
  const float high_share = static_cast<float>(axis.high - (high - 1) * reduction) / cell;
  const auto reach = static_cast<float>(radius);
  const double step = axis.step / reduction;
  const double start = axis.origin / reduction + step / 2 - 0.5;
  for (int i = 0; i < axis.size; ++i) {
    const double center = start + (axis.flipped ? axis.size - 1 - i : i) * step;
    const int first = std::clamp(static_cast<int>(center - radius + 1), low, high - count_);
    const auto offset = static_cast<float>(first - center);
    float sum = 0;
    for (int t = 0; t < count_; ++t) {
      float weight = std::max(reach - std::abs(offset + static_cast<float>(t)), 0.0F);
      if (first + t == low) weight *= low_share;
      if (first + t == high - 1) weight *= high_share;
      sums_[t] = sum += weight;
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

void Taps::build_for_chroma(const Taps& full, int length, bool smooth) {
  reset(full.outputs(), std::min(full.count_ / 2 + 2, length));
  for (int i = 0; i < outputs(); ++i) {
    const int first = std::clamp((full.first_[i] - 1) >> 1, 0, length - count_);
    std::uint32_t* weights = &weights_[static_cast<std::size_t>(i) * count_];
    for (int t = 0; t < full.count_; ++t) {
      // An upsampled pixel is three parts its own sample and one part the nearer neighbour.
      const int pixel = full.first_[i] + t;
      const std::uint32_t weight =
          full.weights_[static_cast<std::size_t>(i) * full.count_ + t] >> 16;
      const std::uint32_t shared = smooth ? (weight + 2) / 4 : 0;
      const int neighbour = std::clamp(pixel / 2 + pixel % 2 * 2 - 1, 0, length - 1);
      weights[pixel / 2 - first] += (weight - shared) * kBothHalves;
      weights[neighbour - first] += shared * kBothHalves;
    }
    first_[i] = first;
  }
  find_range();
}

}  // namespace stoker
