#pragma once

// The resizes that keep an image's own shape, within a budget.

#include "augment/steps/resize.h"

namespace stoker {

template <>
struct StepTraits<steps::ResizeToPixels> : Resizes {
  using T = steps::ResizeToPixels;
  static Parameters parameters(T& step) {
    return {{"min_pixels", &step.min_pixels},
            {"max_pixels", &step.max_pixels},
            {"multiple", &step.multiple},
            interpolation_of(step)};
  }
  static void check(const T& step) {
    require_within("multiple", step.multiple, 1, 4096);
    require_within("max_pixels", step.max_pixels, step.multiple * step.multiple, kMaxPixels);
    require_within("min_pixels", step.min_pixels, 0, step.max_pixels);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double width = sample.width();
    const double height = sample.height();
    if (std::max(width, height) > 200 * std::min(width, height)) {
      throw BadData(cat("at ", sample.width(), "x", sample.height(),
                        " one side is over 200 times the other; crop it, or leave it out"));
    }
    const double unit = step.multiple;
    double across = std::nearbyint(width / unit);
    double down = std::nearbyint(height / unit);
    if (across * down * unit * unit > step.max_pixels) {
      const double excess = std::sqrt(width * height / step.max_pixels);
      across = std::floor(width / excess / unit);
      down = std::floor(height / excess / unit);
    } else if (across * down * unit * unit < step.min_pixels) {
      const double lack = std::sqrt(step.min_pixels / (width * height));
      across = std::ceil(width * lack / unit);
      down = std::ceil(height * lack / unit);
    }
    const auto side = [&](double units) { return std::llround(std::max(units, 1.0) * unit); };
    sample.resize(side(across), side(down), draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::ResizeToPatches> : Resizes {
  using T = steps::ResizeToPatches;
  static Parameters parameters(T& step) {
    return {{"lengths", &step.lengths}, {"patch", &step.patch}, interpolation_of(step)};
  }
  static void check(const T& step) {
    require_within("patch", step.patch, 1, 4096);
    require(!step.lengths.empty(), "lengths must not be empty");
    for (const int length : step.lengths) require_within("each length", length, 1, 1 << 20);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    if (step.lengths.size() > 1) settings.step_for_batches = T::kName;
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int length = draw_for_batch(sample, step.lengths);
    const auto patches = [&](int side, double factor) {
      return std::llround(std::max(std::ceil(side * factor / step.patch), 1.0));
    };
    // The models' own processors search between these ends and to this precision, which decides
    // where two counts change at nearly one factor.
    double fits = 1e-6;
    for (double fails = 100; fails - fits >= 1e-5;) {
      const double factor = (fits + fails) / 2;
      const auto count = patches(sample.width(), factor) * patches(sample.height(), factor);
      (count <= length ? fits : fails) = factor;
    }
    sample.resize(patches(sample.width(), fits) * step.patch,
                  patches(sample.height(), fits) * step.patch,
                  draw_filter(random, step.interpolation));
  }
};

}  // namespace stoker
