#pragma once

#include <algorithm>

#include "augment/step.h"

namespace stoker {

template <>
struct StepTraits<steps::Resize> {
  using T = steps::Resize;
  static constexpr std::string_view kName = "resize";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("width", step.width);
    parameters.visit("height", step.height);
  }
  static void check(const T& step) { require_size(step.width, step.height); }
  static bool fixes_size(bool /*before*/) { return true; }
  static void plan(const T& step, Plan& plan, Random& /*random*/) {
    plan.x.resize(step.width);
    plan.y.resize(step.height);
  }
};

template <>
struct StepTraits<steps::ResizeShortSide> {
  using T = steps::ResizeShortSide;
  static constexpr std::string_view kName = "resize_short_side";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("size", step.size);
    parameters.visit("max_size", step.max_size);
  }
  static void check(const T& step) {
    require_size(step.size, step.size);
    require(step.max_size == 0 || step.max_size >= step.size,
            "max_size must be 0 or at least size");
  }
  static bool fixes_size(bool before) { return before; }

  static void plan(const T& step, Plan& plan, Random& /*random*/) {
    Axis& shorter = plan.x.size <= plan.y.size ? plan.x : plan.y;
    Axis& longer = &shorter == &plan.x ? plan.y : plan.x;
    std::int64_t new_short = step.size;
    std::int64_t new_long = new_short * longer.size / shorter.size;
    if (step.max_size != 0 && new_long > step.max_size) {
      new_short = std::max<std::int64_t>(step.max_size * new_short / new_long, 1);
      new_long = step.max_size;
    }
    if (new_long > kMaxPixels) check_image_size(new_short, new_long);
    shorter.resize(static_cast<int>(new_short));
    longer.resize(static_cast<int>(new_long));
  }
};

}  // namespace stoker
