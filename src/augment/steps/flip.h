#pragma once

#include "augment/step.h"

namespace stoker {

template <>
struct StepTraits<steps::HorizontalFlip> {
  using T = steps::HorizontalFlip;
  static constexpr std::string_view kName = "horizontal_flip";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("probability", step.probability);
  }
  static void check(const T& step) {
    require(step.probability >= 0 && step.probability <= 1, "probability must be from 0 to 1");
  }
  static bool fixes_size(bool before) { return before; }
  static void plan(const T& step, Plan& plan, Random& random) {
    if (random.uniform() < step.probability) plan.x.flipped = !plan.x.flipped;
  }
};

}  // namespace stoker
