#pragma once

#include "augment/steps/resize.h"
#include "image/annotations.h"

namespace stoker {

template <>
struct StepTraits<steps::Mosaic> : GivesItsSize {
  using T = steps::Mosaic;
  static constexpr bool kDrawsProbability = true;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"center", &step.center},
            {"fill", &step.fill},
            {"probability", &step.probability}};
  }
  static void check(const T& step) { require_within("center", step.center, 0, 1); }

  static void apply(const T& step, Draft& draft, Random& random) {
    if (!random.chance(step.probability)) {
      const steps::Letterbox fit{step.width, step.height, step.fill};
      return StepTraits<steps::Letterbox>::apply(fit, draft, random);
    }
    const auto x = static_cast<int>(draw(random, step.center) * step.width);
    const auto y = static_cast<int>(draw(random, step.center) * step.height);
    const int first = random.between(0, 3);
    place(step, draft, first, x, y);
    const Canvas canvas = draft.pixels();
    draft.mark_combined();
    for (int i = 1; i < 4; ++i) {
      Rect area;
      Draft& other = draft.partners->next(random, [&](Draft& partner) {
        area = place(step, partner, (first + i) % 4, x, y);
        partner.pixels();
      });
      copy_rect(other.pixels(), area, canvas, area.left, area.top);
      append_boxes(draft.settings().schema, other.record(), draft.record());
      auto* bottom = find_field<std::vector<Mask>>(draft.record(), fields::kSegmentation);
      auto* top = find_field<std::vector<Mask>>(other.record(), fields::kSegmentation);
      if (top != nullptr) {
        draft.record().fields[fields::kSegmentation] = std::vector{
            bottom == nullptr ? top->front() : overlaid(bottom->front(), top->front(), area)};
      }
    }
  }

 private:
  /// Plans the sample onto the canvas, with a corner at (x, y). Returns the area that it covers.
  static Rect place(const T& step, Draft& draft, int quarter, int x, int y) {
    const double factor = factor_to_fit(draft, step.width / 2.0, step.height / 2.0);
    draft.resize(round_even(draft.width() * factor), round_even(draft.height() * factor));
    const int left = quarter % 2 == 0 ? x - draft.width() : x;
    const int top = quarter / 2 == 0 ? y - draft.height() : y;
    const Rect area{std::max(left, 0), std::max(top, 0), std::min(left + draft.width(), step.width),
                    std::min(top + draft.height(), step.height)};
    draft.crop(-left, -top, step.width, step.height, step.fill);
    return area;
  }
};

}  // namespace stoker
