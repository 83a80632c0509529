#pragma once

#include "augment/step.h"

namespace stoker {

template <>
struct StepTraits<steps::HorizontalFlip> {
  using T = steps::HorizontalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.mirrors = settings.mirrors || step.probability > 0;
  }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_horizontally();
  }
};

template <>
struct StepTraits<steps::VerticalFlip> {
  using T = steps::VerticalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.mirrors = settings.mirrors || step.probability > 0;
  }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_vertically();
  }
};

template <>
struct StepTraits<steps::RandomQuarterTurn> {
  using T = steps::RandomQuarterTurn;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static CommonSize size(const T& /*step*/, CommonSize before) {
    return before && before->width == before->height ? before : std::nullopt;
  }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& random) {
    const int quarters = random.between(0, 3);
    if (quarters >= 2) {
      sample.flip_horizontally();
      sample.flip_vertically();
    }
    if (quarters % 2 == 1) sample.turn_clockwise();
  }
};

}  // namespace stoker
