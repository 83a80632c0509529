#pragma once

#include <algorithm>

#include "augment/step.h"

namespace stoker {

/// Keeps the shape, and rounds down.
inline void resize_by(double factor, Draft& draft) {
  draft.resize(static_cast<std::int64_t>(draft.width() * factor),
               static_cast<std::int64_t>(draft.height() * factor));
}

inline double factor_to_fit(const Draft& draft, double width, double height) {
  return std::min(width / draft.width(), height / draft.height());
}

template <>
struct StepTraits<steps::Resize> : GivesItsSize {
  using T = steps::Resize;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}};
  }
  static void apply(const T& step, Draft& draft, Random& /*random*/) {
    draft.resize(step.width, step.height);
  }
};

template <>
struct StepTraits<steps::ResizeShortSide> {
  using T = steps::ResizeShortSide;
  static Parameters parameters(T& step) {
    return {{"size", &step.size}, {"max_size", &step.max_size}};
  }
  static void check(const T& step) {
    require_size(step.size, step.size);
    require(step.max_size == 0 || step.max_size >= step.size,
            "max_size must be 0 or at least size");
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, Draft& draft, Random& /*random*/) {
    const auto [shorter, longer] = std::minmax({draft.width(), draft.height()});
    std::int64_t new_short = step.size;
    std::int64_t new_long = new_short * longer / shorter;
    if (step.max_size != 0 && new_long > step.max_size) {
      new_short = step.max_size * new_short / new_long;
      new_long = step.max_size;
    }
    const bool upright = draft.width() <= draft.height();
    draft.resize(upright ? new_short : new_long, upright ? new_long : new_short);
  }
};

template <>
struct StepTraits<steps::RandomShortSide> {
  using T = steps::RandomShortSide;
  static Parameters parameters(T& step) {
    return {{"sizes", &step.sizes}, {"max_size", &step.max_size}};
  }
  static void check(const T& step) {
    require(!step.sizes.empty(), "sizes must not be empty");
    for (const int size : step.sizes) require_size(size, size);
    require_within("max_size", step.max_size, 0, kMaxSide);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, Draft& draft, Random& random) {
    const auto [shorter, longer] = std::minmax<double>({1.0 * draft.width(), 1.0 * draft.height()});
    const double factor = draw_one(random, step.sizes) / shorter;
    resize_by(step.max_size == 0 ? factor : std::min(factor, step.max_size / longer), draft);
  }
};

template <>
struct StepTraits<steps::Letterbox> : GivesItsSize {
  using T = steps::Letterbox;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"fill", &step.fill},
            {"center", &step.center}};
  }
  static void apply(const T& step, Draft& draft, Random& /*random*/) {
    const double factor = factor_to_fit(draft, step.width, step.height);
    draft.resize(round_even(draft.width() * factor), round_even(draft.height() * factor));
    draft.crop(step.center ? (draft.width() - step.width) / 2 : 0,
               step.center ? (draft.height() - step.height) / 2 : 0, step.width, step.height,
               step.fill);
  }
};

template <>
struct StepTraits<steps::ScaleJitter> {
  using T = steps::ScaleJitter;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}, {"scale", &step.scale}};
  }
  static void check(const T& step) { require_within("scale", step.scale, 0.001, 16); }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, Draft& draft, Random& random) {
    resize_by(factor_to_fit(draft, step.width, step.height) * draw(random, step.scale), draft);
  }
};

}  // namespace stoker
