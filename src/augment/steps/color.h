#pragma once

#include <algorithm>

#include "augment/step.h"
#include "image/kernels/color.h"
#include "image/kernels/hsv.h"

namespace stoker {

/// What ColorJitter and PhotometricDistort share.
struct FourChanges {
  static Parameters changes(auto& step) {
    return {{"brightness", &step.brightness},
            {"contrast", &step.contrast},
            {"saturation", &step.saturation},
            {"hue", &step.hue},
            {"probability", &step.probability}};
  }
  static void check(const auto& step) {
    require_within("brightness", step.brightness, 0, 255);
    require_within("contrast", step.contrast, 0, 255);
    require_within("saturation", step.saturation, 0, 255);
    require_within("hue", step.hue, -0.5, 0.5);
  }
  /// Brightness, contrast, saturation and hue are 0 to 3.
  /// `recolor` is given the change, if there is one.
  static void change(int which, const auto& step, Random& random, const auto& recolor) {
    constexpr std::array kAdjust{adjust_brightness, adjust_contrast, adjust_saturation, adjust_hue};
    const double amount =
        draw(random, std::array{step.brightness, step.contrast, step.saturation, step.hue}[which]);
    if (amount != (which == 3 ? 0 : 1))
      recolor([&](const Canvas& canvas) { kAdjust[which](canvas, amount); });
  }
};

template <>
struct StepTraits<steps::ColorJitter> : FourChanges {
  using T = steps::ColorJitter;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return changes(step); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    sample.pixels();
    std::array<int, 4> order{};
    draw_permutation(random, order);
    for (const int which : order)
      change(which, step, random, [&](const auto& adjust) { sample.recolor(adjust); });
  }
};

template <>
struct StepTraits<steps::PhotometricDistort> : FourChanges {
  using T = steps::PhotometricDistort;
  static constexpr StepKind kKind = StepKind::Pixels;
  static constexpr bool kDrawsProbability = true;
  static Parameters parameters(T& step) {
    Parameters all = changes(step);
    all.push_back({"keep_fill", &step.keep_fill});
    return all;
  }
  static void apply(const T& step, WorkingSample& sample, const Random& start) {
    const auto distort = [&step, &start](const Canvas& canvas) {
      Random random = start;  // so that all pictures get the same draws
      const auto order = random.chance(0.5) ? std::array{0, 1, 2, 3} : std::array{0, 2, 3, 1};
      for (const int which : order) {
        if (random.chance(step.probability))
          change(which, step, random, [&](const auto& adjust) { adjust(canvas); });
      }
      if (!random.chance(step.probability)) return;
      for (int c = canvas.channels - 1; c > 0; --c) {
        const int other = random.between(0, c);
        if (other != c)
          std::swap_ranges(canvas.at(c, 0, 0), canvas.at(c + 1, 0, 0), canvas.at(other, 0, 0));
      }
    };
    if (step.keep_fill) return sample.recolor_unfilled(distort);
    sample.recolor(distort);
  }
};

inline Parameters hsv_of(auto& step) {
  return {{"hue", &step.hue}, {"saturation", &step.saturation}, {"value", &step.value}};
}

void change_hsv(const auto& kernel, const auto& step, WorkingSample& sample, Random& random) {
  const double turns = draw(random, step.hue);
  const double saturation = draw(random, step.saturation);
  sample.recolor(kernel, turns, saturation, draw(random, step.value));
}

template <>
struct StepTraits<steps::HsvGains> {
  using T = steps::HsvGains;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return hsv_of(step); }
  static void check(const T& step) {
    require_within("hue", step.hue, -0.5, 0.5);
    require_within("saturation", step.saturation, 0, 255);
    require_within("value", step.value, 0, 255);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    change_hsv(adjust_hsv, step, sample, random);
  }
};

template <>
struct StepTraits<steps::HsvShift> {
  using T = steps::HsvShift;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return hsv_of(step); }
  static void check(const T& step) {
    require_within("hue", step.hue, -0.5, 0.5);
    require_within("saturation", step.saturation, -255, 255);
    require_within("value", step.value, -255, 255);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    change_hsv(shift_hsv, step, sample, random);
  }
};

template <>
struct StepTraits<steps::Grayscale> {
  using T = steps::Grayscale;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.recolor(make_gray);
  }
};

template <>
struct StepTraits<steps::GaussianBlur> {
  using T = steps::GaussianBlur;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"kernel_size", &step.kernel_size},
            {"sigma", &step.sigma},
            {"probability", &step.probability}};
  }
  static void check(const T& step) {
    require(step.kernel_size % 2 == 1 && step.kernel_size < 1000,
            "kernel_size must be odd, from 1 to 999");
    require_within("sigma", step.sigma, 0.001, 1000);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    sample.recolor(gaussian_blur, step.kernel_size, draw(random, step.sigma), sample.scratch());
  }
};

template <>
struct StepTraits<steps::Solarize> {
  using T = steps::Solarize;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"threshold", &step.threshold}, {"probability", &step.probability}};
  }
  static void check(const T& step) { require_within("threshold", step.threshold, 0, 255); }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    sample.recolor(solarize, step.threshold);
  }
};

template <>
struct StepTraits<steps::ThreeAugment> {
  using T = steps::ThreeAugment;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return {{"color_jitter", &step.color_jitter}}; }
  static void check(const T& step) { require_within("color_jitter", step.color_jitter, 0, 1); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int choice = random.between(0, 2);
    if (choice == 0) sample.recolor(make_gray);
    if (choice == 1) sample.recolor(solarize, 128);
    if (choice == 2) sample.recolor(box_blurs, random.uniform(0.1, 2), sample.scratch());
    const steps::Range factors{1 - step.color_jitter, 1 + step.color_jitter};
    StepTraits<steps::ColorJitter>::apply({factors, factors, factors}, sample, random);
  }
};

}  // namespace stoker
