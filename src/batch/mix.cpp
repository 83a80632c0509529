#include "batch/mix.h"

#include <algorithm>
#include <cmath>

#include "augment/step.h"
#include "image/kernels/color.h"

namespace stoker {

Mixer::Mixer(const steps::Mix& step, int width, int height, std::uint64_t epoch, Random& random)
    : smoothing_(step.label_smoothing) {
  if (!takes_place(step, epoch, random)) return;
  blends_ = step.cutmix_alpha == 0 ||
            (step.mixup_alpha > 0 && random.chance(1 - step.switch_probability));
  const double alpha = blends_ ? step.mixup_alpha : step.cutmix_alpha;
  share_ = random.beta(alpha, alpha);
  if (blends_) return;
  draw_cut(step, width, height, random);
  share_ = 1 - 1.0 * cut_.width() * cut_.height() / (1.0 * width * height);
}

void Mixer::draw_cut(const steps::Mix& step, int width, int height, Random& random) {
  if (step.cut_sides != steps::Range{}) {
    const auto span = [&](int length) {
      const auto side = static_cast<int>(length * draw(random, step.cut_sides));
      const int start = random.between(0, length - side);
      return std::pair{start, start + side};
    };
    std::tie(cut_.left, cut_.right) = span(width);
    std::tie(cut_.top, cut_.bottom) = span(height);
    return;
  }
  const int x = random.between(0, width - 1);
  const int y = random.between(0, height - 1);
  const auto half = [&](int length) {
    return static_cast<int>(std::sqrt(1 - share_) / 2 * length);
  };
  cut_ = {std::max(x - half(width), 0), std::max(y - half(height), 0),
          std::min(x + half(width), width), std::min(y + half(height), height)};
}

void Mixer::mix(const Canvas& own, const Canvas& other, const Canvas& out) const {
  if (blends_) return mix_pixels(own.data, other.data, share_, out);
  std::copy_n(own.data, own.bytes(), out.data);
  copy_rect(other, cut_, out, cut_.left, cut_.top);
}

void Mixer::mix_labels(std::int64_t own, std::int64_t other, std::span<float> row) const {
  std::ranges::fill(row, 0.0F);
  for (const auto& [label, share] : {std::pair{own, share_}, {other, 1 - share_}}) {
    row[label] += static_cast<float>(share * (1 - smoothing_));
    if (smoothing_ == 0) continue;
    const auto even = static_cast<float>(share * smoothing_ / static_cast<double>(row.size()));
    for (float& value : row) value += even;
  }
}

}  // namespace stoker
