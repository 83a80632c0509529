#pragma once

#include "augment/step.h"

namespace stoker {

template <>
struct StepTraits<steps::HorizontalFlip> {
  using T = steps::HorizontalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_horizontally();
  }
};

template <>
struct StepTraits<steps::VerticalFlip> {
  using T = steps::VerticalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_vertically();
  }
};

}  // namespace stoker
