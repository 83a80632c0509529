#pragma once

#include <algorithm>
#include <cmath>

#include "augment/step.h"

namespace stoker {

template <>
struct StepTraits<steps::Normalize> {
  using T = steps::Normalize;
  static constexpr std::string_view kName = "normalize";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("mean", step.mean);
    parameters.visit("std", step.std);
  }
  static void check(const T& step) {
    for (const auto* values : {&step.mean, &step.std}) {
      require(values->size() == 1 || values->size() == 3, "mean and std need one value or three");
    }
    require(std::ranges::all_of(step.mean, [](float x) { return std::abs(x) <= 1; }),
            "mean must be within -1 to 1, since pixels are first divided by 255");
    require(std::ranges::all_of(step.std, [](float x) { return x >= 1e-6F && std::isfinite(x); }),
            "std must be positive");
  }
  static bool fixes_size(bool before) { return before; }
  /// It has no geometry; the conversion to floats applies it.
  static void plan(const T& /*step*/, Plan& /*plan*/, Random& /*random*/) {}
};

}  // namespace stoker
