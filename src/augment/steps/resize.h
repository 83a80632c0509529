#pragma once

#include <algorithm>

#include "augment/step.h"
#include "base/buckets.h"
#include "base/streams.h"

namespace stoker {

/// Keeps the shape, and rounds down.
inline void resize_by(double factor, WorkingSample& sample, FilterShape filter) {
  sample.resize(static_cast<std::int64_t>(sample.width() * factor),
                static_cast<std::int64_t>(sample.height() * factor), filter);
}

/// The same, but it rounds to the nearest size.
inline void resize_rounding(double factor, WorkingSample& sample, FilterShape filter) {
  sample.resize(static_cast<std::int64_t>(std::nearbyint(sample.width() * factor)),
                static_cast<std::int64_t>(std::nearbyint(sample.height() * factor)), filter);
}

inline double factor_to_cover(const WorkingSample& sample, double width, double height) {
  return std::max(width / sample.width(), height / sample.height());
}

inline double factor_to_fit(const WorkingSample& sample, double width, double height) {
  return std::min(width / sample.width(), height / sample.height());
}

/// All samples of a batch get the same one, on all ranks.
inline int draw_for_batch(const WorkingSample& sample, const std::vector<int>& values) {
  Random shared{sample.seed.seed, sample.seed.epoch, sample.seed.batch, stream::kBatch};
  return draw_one(shared, values);
}

template <>
struct StepTraits<steps::Resize> : Resizes, GivesItsSize {
  using T = steps::Resize;
  static constexpr bool kNeedsBothSides = true;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}, interpolation_of(step)};
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    sample.resize(step.width, step.height, draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::ResizeShortSide> : Resizes {
  using T = steps::ResizeShortSide;
  static Parameters parameters(T& step) {
    return {{"size", &step.size}, {"max_size", &step.max_size}, interpolation_of(step)};
  }
  static void check(const T& step) {
    require_size(step.size, step.size);
    require(step.max_size == 0 || step.max_size >= step.size,
            "max_size must be 0 or at least size");
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto [shorter, longer] = std::minmax({sample.width(), sample.height()});
    std::int64_t new_short = step.size;
    std::int64_t new_long = new_short * longer / shorter;
    if (step.max_size != 0 && new_long > step.max_size) {
      new_short = step.max_size * new_short / new_long;
      new_long = step.max_size;
    }
    const bool upright = sample.width() <= sample.height();
    sample.resize(upright ? new_short : new_long, upright ? new_long : new_short,
                  draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::RandomShortSide> : Resizes {
  using T = steps::RandomShortSide;
  static Parameters parameters(T& step) {
    return {{"sizes", &step.sizes}, {"max_size", &step.max_size}, interpolation_of(step)};
  }
  static void check(const T& step) {
    require(!step.sizes.empty(), "sizes must not be empty");
    for (const int size : step.sizes) require_size(size, size);
    require_within("max_size", step.max_size, 0, kMaxSide);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto [shorter, longer] =
        std::minmax<double>({1.0 * sample.width(), 1.0 * sample.height()});
    const double factor = draw_one(random, step.sizes) / shorter;
    resize_by(step.max_size == 0 ? factor : std::min(factor, step.max_size / longer), sample,
              draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::ResizeToFit> : Resizes {
  using T = steps::ResizeToFit;
  static constexpr bool kNeedsBothSides = true;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"cover", &step.cover},
            interpolation_of(step)};
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double factor = step.cover ? factor_to_cover(sample, step.width, step.height)
                                     : factor_to_fit(sample, step.width, step.height);
    resize_rounding(factor, sample, draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::Letterbox> : GivesItsSize {
  using T = steps::Letterbox;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"fill", &step.fill},
            {"center", &step.center},
            interpolation_of(step)};
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double factor = factor_to_fit(sample, step.width, step.height);
    resize_rounding(factor, sample, draw_filter(random, step.interpolation));
    sample.crop(step.center ? (sample.width() - step.width) / 2 : 0,
                step.center ? (sample.height() - step.height) / 2 : 0, step.width, step.height,
                step.fill);
  }
};

template <>
struct StepTraits<steps::ScaleJitter> : Resizes {
  using T = steps::ScaleJitter;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"scale", &step.scale},
            interpolation_of(step)};
  }
  static void check(const T& step) { require_within("scale", step.scale, 0.001, 16); }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double factor = factor_to_fit(sample, step.width, step.height) * draw(random, step.scale);
    resize_by(factor, sample, draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::RandomScale> : Resizes {
  using T = steps::RandomScale;
  static Parameters parameters(T& step) {
    return {{"scale", &step.scale},
            {"short_side", &step.short_side},
            {"max_size", &step.max_size},
            interpolation_of(step),
            {"round_down", &step.round_down}};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0.001, 16);
    require_within("short_side", step.short_side, 0, kMaxSide);
    require_within("max_size", step.max_size, 0, kMaxSide);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    double factor = 1;
    if (step.short_side != 0) factor = factor_to_cover(sample, step.short_side, step.short_side);
    if (step.max_size != 0)
      factor = std::min(factor, factor_to_fit(sample, step.max_size, step.max_size));
    factor *= draw(random, step.scale);
    (step.round_down ? resize_by : resize_rounding)(factor, sample,
                                                    draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::ResizePerBatch> : Resizes {
  using T = steps::ResizePerBatch;
  static Parameters parameters(T& step) { return {{"sizes", &step.sizes}, interpolation_of(step)}; }
  static void check(const T& step) {
    require(!step.sizes.empty(), "sizes must not be empty");
    for (const int size : step.sizes) require_size(size, size);
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    settings.step_for_batches = T::kName;
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int side = draw_for_batch(sample, step.sizes);
    resize_rounding(factor_to_fit(sample, side, side), sample,
                    draw_filter(random, step.interpolation));
  }
};

template <>
struct StepTraits<steps::FitBucket> {
  using T = steps::FitBucket;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"center", &step.center}, interpolation_of(step)};
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    require(!settings.bucket_sizes.empty(),
            "it needs a loader with bucket_sizes; give those, or use resize");
    require(settings.decode.apply_exif, "buckets go by the upright image; turn apply_exif on");
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const std::vector<Size>& sizes = sample.settings().bucket_sizes;
    const Size stored = sample.stored_size();
    const Size size = sizes[nearest_bucket(sizes, stored.width, stored.height)];
    resize_rounding(factor_to_cover(sample, size.width, size.height), sample,
                    draw_filter(random, step.interpolation));
    const auto offset = [&](int spare) {
      return step.center ? spare / 2 : random.between(0, spare);
    };
    const int left = offset(sample.width() - size.width);
    sample.crop(left, offset(sample.height() - size.height), size.width, size.height);
  }
};

template <>
struct StepTraits<steps::SeparateResizes> {
  using T = steps::SeparateResizes;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& /*step*/) { return {}; }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    settings.separate_resizes = true;
  }
};

}  // namespace stoker
