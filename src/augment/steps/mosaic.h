#pragma once

#include "augment/steps/resize.h"
#include "image/annotations.h"

namespace stoker {

template <>
struct StepTraits<steps::Mosaic> : GivesItsSize {
  using T = steps::Mosaic;
  static constexpr StepKind kKind = StepKind::SeveralSamples;
  static constexpr bool kDrawsProbability = true;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height},           {"center", &step.center},
            {"fill", &step.fill},   {"probability", &step.probability}, interpolation_of(step)};
  }
  static void check(const T& step) { require_within("center", step.center, 0, 1); }

  static void apply(const T& step, WorkingSample& sample, Random& random) {
    if (!random.chance(step.probability)) {
      const steps::Letterbox fit{step.width, step.height, step.fill, true, step.interpolation};
      return StepTraits<steps::Letterbox>::apply(fit, sample, random);
    }
    const auto x = static_cast<int>(draw(random, step.center) * step.width);
    const auto y = static_cast<int>(draw(random, step.center) * step.height);
    const int first = random.between(0, 3);
    const FilterShape filter = draw_filter(random, step.interpolation);
    sample.require_no_loose_rows();
    place(step, sample, first, x, y, filter);
    const Canvas canvas = sample.pixels();
    sample.mark_combined();
    for (int i = 1; i < 4; ++i) {
      Rect area;
      WorkingSample& other = sample.partners->next_partner(random, [&](WorkingSample& partner) {
        area = place(step, partner, (first + i) % 4, x, y, filter);
        partner.pixels();
      });
      copy_rect(other.pixels(), area, canvas, area.left, area.top);
      append_boxes(sample.settings().schema, other.record(), sample.record());
      auto* bottom = find_field<std::vector<Mask>>(sample.record(), fields::kSegmentation);
      auto* top = find_field<std::vector<Mask>>(other.record(), fields::kSegmentation);
      if (top != nullptr) {
        sample.record().fields[fields::kSegmentation] = std::vector{
            bottom == nullptr ? top->front() : overlaid(bottom->front(), top->front(), area)};
      }
    }
  }

 private:
  /// Plans the sample onto the canvas, with a corner at (x, y). Returns the area that it covers.
  static Rect place(const T& step, WorkingSample& sample, int quarter, int x, int y,
                    FilterShape filter) {
    const double factor = factor_to_fit(sample, step.width / 2.0, step.height / 2.0);
    resize_rounding(factor, sample, filter);
    const int left = quarter % 2 == 0 ? x - sample.width() : x;
    const int top = quarter / 2 == 0 ? y - sample.height() : y;
    const Rect area{std::max(left, 0), std::max(top, 0),
                    std::min(left + sample.width(), step.width),
                    std::min(top + sample.height(), step.height)};
    sample.crop(-left, -top, step.width, step.height, step.fill);
    return area;
  }
};

}  // namespace stoker
