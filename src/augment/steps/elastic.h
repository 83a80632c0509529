#pragma once

#include "augment/step.h"
#include "image/displacement.h"

namespace stoker {

template <>
struct StepTraits<steps::Elastic> {
  using T = steps::Elastic;
  static constexpr StepKind kKind = StepKind::Pixels;
  static constexpr Movement kMovement = Movement::Any;
  static constexpr bool kTakesAnySamples = true;
  static Parameters parameters(T& step) {
    return {{"alpha", &step.alpha},
            {"sigma", &step.sigma},
            interpolation_of(step),
            {"fill", &step.fill},
            segmentation_fill_of(step)};
  }
  static void check(const T& step) {
    require_within("alpha", step.alpha, 0, 1e5);
    require_within("sigma", step.sigma, 0, 1000);
    require(step.interpolation <= steps::Interpolation::Bilinear,
            "the interpolation must be nearest or bilinear");
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    require(settings.schema.find(fields::kOrientedBoxes) == nullptr,
            "it would bend the oriented boxes; leave it out");
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    sample.pixels();
    const Displacement field({sample.width(), sample.height()}, step.alpha, step.sigma, random);
    const FilterShape filter = draw_filter(random, step.interpolation);
    for (SamplePicture& one : sample.pictures()) {
      const Canvas from = one.picture().pixels();
      const Canvas to = one.picture().source().spare(from.width, from.height);
      field.move(from, one.settings().filter.value_or(filter) == FilterShape::Nearest,
                 one.settings().fill_for(sample.color_of(step.fill)), to);
      one.picture().source().adopt(to);
    }
    field.move(sample.record(), sample.settings().masks.fill_for(step.segmentation_fill));
    sample.clip_boxes();
    sample.forget_placement();
  }
};

}  // namespace stoker
