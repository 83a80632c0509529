#pragma once

#include "augment/step.h"
#include "image/kernels/warp.h"

namespace stoker {

template <>
struct StepTraits<steps::RandomAffine> {
  using T = steps::RandomAffine;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"degrees", &step.degrees},
            {"translate_x", &step.translate_x},
            {"translate_y", &step.translate_y},
            {"scale", &step.scale},
            {"shear_x", &step.shear_x},
            {"shear_y", &step.shear_y},
            interpolation_of(step),
            {"fill", &step.fill}};
  }
  static void check(const T& step) {
    require_for_warp(step.interpolation);
    require_within("degrees", step.degrees, -360, 360);
    require_within("translate_x", step.translate_x, -1, 1);
    require_within("translate_y", step.translate_y, -1, 1);
    require_within("scale", step.scale, 0.01, 100);
    require_within("shear_x", step.shear_x, -85, 85);
    require_within("shear_y", step.shear_y, -85, 85);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double degrees = draw(random, step.degrees);
    const int right = round_even(draw(random, step.translate_x) * sample.width());
    const int down = round_even(draw(random, step.translate_y) * sample.height());
    const double scale = draw(random, step.scale);
    const double shear_x = draw(random, step.shear_x);
    const Matrix matrix = turn_scale_shear(degrees, scale, shear_x, draw(random, step.shear_y));
    sample.warp(
        matrix.about(sample.width() / 2.0, sample.height() / 2.0).then(Matrix::shift(right, down)),
        degrees, draw_filter(random, step.interpolation), step.fill);
  }
};

}  // namespace stoker
