#pragma once

#include <algorithm>
#include <cmath>

#include "augment/step.h"

namespace stoker {

/// Halves go to the even number, as Python's round() takes them.
inline int round_even(double value) { return static_cast<int>(std::nearbyint(value)); }

template <>
struct StepTraits<steps::RandomResizedCrop> {
  using T = steps::RandomResizedCrop;
  static constexpr std::string_view kName = "random_resized_crop";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("width", step.width);
    parameters.visit("height", step.height);
    parameters.visit("scale", step.scale);
    parameters.visit("ratio", step.ratio);
  }
  static void check(const T& step) {
    require_size(step.width, step.height);
    require(step.scale[0] >= 0 && step.scale[0] <= step.scale[1] && step.scale[1] > 0 &&
                step.scale[1] <= 1,
            "scale must be a rising range within 0 to 1");
    require(step.ratio[0] >= 1e-3 && step.ratio[0] <= step.ratio[1] && step.ratio[1] <= 1e3,
            "ratio must be a rising range within 0.001 to 1000");
  }
  static bool fixes_size(bool /*before*/) { return true; }

  static void plan(const T& step, Plan& plan, Random& random) {
    crop(step, plan, random);
    plan.x.resize(step.width);
    plan.y.resize(step.height);
  }

 private:
  static void crop(const T& step, Plan& plan, Random& random) {
    const int width = plan.x.size;
    const int height = plan.y.size;
    for (int attempt = 0; attempt < 10; ++attempt) {
      const double area = random.uniform(step.scale[0], step.scale[1]) * width * height;
      const double ratio =
          std::exp(random.uniform(std::log(step.ratio[0]), std::log(step.ratio[1])));
      const int w = round_even(std::sqrt(area * ratio));
      const int h = round_even(std::sqrt(area / ratio));
      if (w > 0 && w <= width && h > 0 && h <= height) {
        plan.y.crop(random.between(0, height - h), h);
        plan.x.crop(random.between(0, width - w), w);
        return;
      }
    }
    // Nothing fitted, so take the largest middle part of an allowed shape.
    const double shape = static_cast<double>(width) / height;
    const int w = shape > step.ratio[1] ? std::max(round_even(height * step.ratio[1]), 1) : width;
    const int h = shape < step.ratio[0] ? std::max(round_even(width / step.ratio[0]), 1) : height;
    plan.x.crop((width - w) / 2, w);
    plan.y.crop((height - h) / 2, h);
  }
};

template <>
struct StepTraits<steps::CenterCrop> {
  using T = steps::CenterCrop;
  static constexpr std::string_view kName = "center_crop";

  static void visit(T& step, Parameters& parameters) {
    parameters.visit("width", step.width);
    parameters.visit("height", step.height);
  }
  static void check(const T& step) { require_size(step.width, step.height); }
  static bool fixes_size(bool /*before*/) { return true; }

  static void plan(const T& step, Plan& plan, Random& /*random*/) {
    if (step.width > plan.x.size || step.height > plan.y.size) {
      throw DataError(cat("the image is ", plan.x.size, "x", plan.y.size, ", too small for a ",
                          step.width, "x", step.height, " center_crop; resize it first"));
    }
    plan.x.crop(round_even((plan.x.size - step.width) / 2.0), step.width);
    plan.y.crop(round_even((plan.y.size - step.height) / 2.0), step.height);
  }
};

}  // namespace stoker
