#pragma once

#include <algorithm>
#include <numbers>

#include "augment/step.h"
#include "image/kernels/color.h"
#include "image/kernels/warp.h"
#include "record/field_kinds.h"

namespace stoker {

/// The operations that RandAugment, TrivialAugmentWide and AugMix share.
struct AutoAugment {
  static constexpr Movement kMovement = Movement::Any;

  enum class Operation : std::uint8_t {
    Identity,
    ShearX,
    ShearY,
    TranslateX,
    TranslateY,
    Rotate,
    Brightness,
    Color,
    Contrast,
    Sharpness,
    Posterize,
    Solarize,
    AutoContrast,
    Equalize,
  };
  static constexpr std::array<std::string_view, 14> kOperations{
      "identity",  "shear_x",    "shear_y",       "translate_x", "translate_y",
      "rotate",    "brightness", "color",         "contrast",    "sharpness",
      "posterize", "solarize",   "auto_contrast", "equalize"};

  /// The operations at their strongest.
  struct Limits {
    double shear;
    double translate_x;
    double translate_y;
    double degrees;
    double color;
    double lost_bits;
    /// Posterize keeps this many at its weakest.
    int bits = 8;
  };

  static Parameters shared(auto& step) {
    return {{"bins", &step.bins},
            interpolation_of(step),
            {"fill", &step.fill},
            {"operations", &step.operations},
            segmentation_fill_of(step)};
  }
  static void check_shared(const auto& step) {
    require_for_warp(step.interpolation);
    require_within("bins", step.bins, 2, 1000);
    for (const std::string& name : step.operations) {
      if (std::ranges::count(kOperations, name) == 0) {
        throw UsageError(cat("'", name, "' is not an operation; they are ", join(kOperations)));
      }
    }
  }

  static void apply_one(const auto& step, const Limits& limits, int magnitude,
                        WorkingSample& sample, Random& random) {
    const std::string_view name =
        step.operations.empty() ? draw_one(random, kOperations) : draw_one(random, step.operations);
    const auto operation =
        static_cast<Operation>(std::ranges::find(kOperations, name) - kOperations.begin());
    apply_operation(operation, step, limits, magnitude, step.bins, sample, random);
  }

  static void apply_operation(Operation operation, const auto& step, const Limits& limits,
                              int magnitude, int bins, WorkingSample& sample, Random& random) {
    const double strength = magnitude / (bins - 1.0);
    const double amount = random.chance(0.5) ? strength : -strength;
    const double factor = 1 + amount * limits.color;
    const double slant = -amount * limits.shear;
    const auto warp = [&](const Matrix& matrix, double degrees) {
      sample.warp(matrix, degrees, draw_filter(random, step.interpolation), step.fill);
    };
    const auto shift = [&](double right, double down) {
      sample.crop(-static_cast<int>(right), -static_cast<int>(down), sample.width(),
                  sample.height(), step.fill);
    };
    switch (operation) {
      case Operation::Identity: return;
      case Operation::ShearX: return warp({1, slant, 0, 0, 1, 0}, 0);
      case Operation::ShearY: return warp({1, 0, 0, slant, 1, 0}, 0);
      case Operation::TranslateX: return shift(amount * limits.translate_x, 0);
      case Operation::TranslateY: return shift(0, amount * limits.translate_y);
      case Operation::Rotate:
        return warp(turn_scale_shear(amount * limits.degrees, 1, 0, 0)
                        .about(sample.width() / 2.0, sample.height() / 2.0),
                    amount * limits.degrees);
      case Operation::Brightness: return sample.recolor(adjust_brightness, factor);
      case Operation::Color: return sample.recolor(adjust_saturation, factor);
      case Operation::Contrast: return sample.recolor(adjust_contrast, factor);
      case Operation::Sharpness: return sample.recolor(adjust_sharpness, factor, sample.scratch());
      case Operation::Posterize:
        return sample.recolor(posterize, limits.bits - round_even(strength * limits.lost_bits));
      case Operation::Solarize:
        return sample.recolor(solarize, 255.0 * (bins - 1 - magnitude) / (bins - 1));
      case Operation::AutoContrast: return sample.recolor(auto_contrast);
      case Operation::Equalize: return sample.recolor(equalize);
    }
  }
};

template <>
struct StepTraits<steps::RandAugment> : AutoAugment {
  using T = steps::RandAugment;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    Parameters all = shared(step);
    all.insert(all.begin(), {{"count", &step.count}, {"magnitude", &step.magnitude}});
    return all;
  }
  static void check(const T& step) {
    check_shared(step);
    require_within("count", step.count, 0, 100);
    require_within("magnitude", step.magnitude, 0, step.bins - 1);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const Limits limits{0.3, sample.width() * 150.0 / 331, sample.height() * 150.0 / 331, 30, 0.9,
                        4};
    for (int i = 0; i < step.count; ++i) apply_one(step, limits, step.magnitude, sample, random);
  }
};

template <>
struct StepTraits<steps::TrivialAugmentWide> : AutoAugment {
  using T = steps::TrivialAugmentWide;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return shared(step); }
  static void check(const T& step) { check_shared(step); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    apply_one(step, {0.99, 32, 32, 135, 0.99, 6}, random.between(0, step.bins - 1), sample, random);
  }
};

template <>
struct StepTraits<steps::AugMix> : AutoAugment {
  using T = steps::AugMix;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"severity", &step.severity},
            {"chains", &step.chains},
            {"depth", &step.depth},
            {"alpha", &step.alpha},
            {"all_operations", &step.all_operations},
            interpolation_of(step),
            {"fill", &step.fill}};
  }
  static void check(const T& step) {
    require_for_warp(step.interpolation);
    require_within("severity", step.severity, 1, 10);
    require_within("chains", step.chains, 1, 100);
    require_within("depth", step.depth, 0, 100);
    require_within("alpha", step.alpha, 1e-6, 1e6);
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    require_no_layers(settings);
    for (const Field& field : settings.schema.fields) {
      if (motion_of(field.name) >= Motion::Boxes)
        throw UsageError(cat("the ", field.name, " cannot follow a blend; leave the step out"));
    }
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const Canvas image = sample.pixels();
    const std::vector<std::uint8_t> original(image.data, image.data + image.bytes());
    // No one chain's turns hold for the blend, so no declared column follows them.
    Record record = std::exchange(sample.record(), {});
    double left = random.beta(step.alpha, step.alpha);
    std::vector<float> sums(original.size());
    add(original.data(), 1 - left, sums);
    for (int later = step.chains - 1; later >= 0; --later) {
      // Breaking off beta-distributed shares in turn gives a Dirichlet distribution.
      const double share = left * (later == 0 ? 1 : random.beta(step.alpha, step.alpha * later));
      left -= share;
      std::ranges::copy(original, sample.pixels().data);
      apply_chain(step, sample, random);
      add(sample.pixels().data, share, sums);
    }
    std::ranges::transform(sums, sample.pixels().data,
                           [](float sum) { return static_cast<std::uint8_t>(sum); });
    sample.record() = std::move(record);
    sample.forget_placement();
  }

 private:
  static void add(const std::uint8_t* __restrict values, double share, std::span<float> sums) {
    const auto weight = static_cast<float>(share);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += weight * static_cast<float>(values[i]);
  }

  static void apply_chain(const T& step, WorkingSample& sample, Random& random) {
    using enum Operation;
    static constexpr std::array kDrawn{ShearX,    ShearY,   TranslateX,   TranslateY, Rotate,
                                       Posterize, Solarize, AutoContrast, Equalize,   Brightness,
                                       Color,     Contrast, Sharpness};
    const auto operations = std::span(kDrawn).first(step.all_operations ? 13 : 9);
    const Limits limits{0.3, sample.width() / 3.0, sample.height() / 3.0, 30, 0.9, 4, 4};
    for (int count = step.depth != 0 ? step.depth : random.between(1, 3); count > 0; --count) {
      const Operation operation = draw_one(random, operations);
      apply_operation(operation, step, limits, random.between(0, step.severity - 1), 10, sample,
                      random);
    }
  }
};

}  // namespace stoker
