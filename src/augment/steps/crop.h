#pragma once

#include <algorithm>
#include <cmath>

#include "augment/step.h"
#include "base/errors.h"

namespace stoker {

inline Parameter padding_mode_of(auto& step) {
  static constexpr std::array<std::string_view, 4> kModes{"constant", "edge", "reflect",
                                                          "symmetric"};
  return {"padding_mode", Choice(step.padding_mode, kModes)};
}

template <>
struct StepTraits<steps::Crop> : GivesItsSize {
  using T = steps::Crop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"x", &step.x},
            {"y", &step.y},
            {"width", &step.width},
            {"height", &step.height},
            {"fill", &step.fill}};
  }
  static void check(const T& step) {
    for (const int offset : {step.x, step.y}) require_within("x and y", offset, -kMaxSide, 65535);
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    sample.crop(step.x, step.y, step.width, step.height, step.fill);
  }
};

template <>
struct StepTraits<steps::CenterCrop> : GivesItsSize {
  using T = steps::CenterCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"fill", &step.fill},
            padding_mode_of(step),
            segmentation_fill_of(step)};
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    const auto offset = [](int spare) { return spare < 0 ? spare / 2 : round_even(spare / 2.0); };
    sample.crop(offset(sample.width() - step.width), offset(sample.height() - step.height),
                step.width, step.height, step.fill, step.padding_mode);
  }
};

template <>
struct StepTraits<steps::AlignedCrop> : GivesItsSize {
  using T = steps::AlignedCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}, {"x", &step.x}, {"y", &step.y}};
  }
  static void check(const T& step) {
    for (const double share : {step.x, step.y}) require_within("x and y", share, 0, 1);
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    if (sample.width() < step.width || sample.height() < step.height) {
      throw BadData(cat("at ", sample.width(), "x", sample.height(),
                        " it is too small for a crop of ", step.width, "x", step.height,
                        "; resize or pad it first"));
    }
    sample.crop(static_cast<int>((sample.width() - step.width) * step.x),
                static_cast<int>((sample.height() - step.height) * step.y), step.width,
                step.height);
  }
};

template <>
struct StepTraits<steps::RandomCrop> : GivesItsSize {
  using T = steps::RandomCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},     {"height", &step.height},
            {"padding", &step.padding}, {"fill", &step.fill},
            padding_mode_of(step),      {"pad_if_needed", &step.pad_if_needed},
            segmentation_fill_of(step)};
  }
  static void check(const T& step) { require_within("padding", step.padding, 0, kMaxSide); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const bool fits = sample.width() + 2 * step.padding >= step.width &&
                      sample.height() + 2 * step.padding >= step.height;
    if (!fits && !step.pad_if_needed) {
      throw BadData(cat("at ", sample.width(), "x", sample.height(),
                        " it is too small for a random crop of ", step.width, "x", step.height,
                        "; resize it first, or turn pad_if_needed on"));
    }
    const auto offset = [&](int length, int wanted) {
      const int padding = step.padding + std::max(wanted - length - 2 * step.padding, 0);
      return random.between(-padding, length + padding - wanted);
    };
    const int left = offset(sample.width(), step.width);
    sample.crop(left, offset(sample.height(), step.height), step.width, step.height, step.fill,
                step.padding_mode);
  }
};

template <>
struct StepTraits<steps::RandomSizeCrop> {
  using T = steps::RandomSizeCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"min_size", &step.min_size}, {"max_size", &step.max_size}};
  }
  static void check(const T& step) {
    require_within("min_size", step.min_size, 1, kMaxSide);
    require_within("max_size", step.max_size, step.min_size, kMaxSide);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto side = [&](int length) {
      return random.between(std::min(step.min_size, length), std::min(step.max_size, length));
    };
    const Size size{side(sample.width()), side(sample.height())};
    const int left = random.between(0, sample.width() - size.width);
    sample.crop(left, random.between(0, sample.height() - size.height), size.width, size.height);
  }
};

template <>
struct StepTraits<steps::FixedSizeCrop> : GivesItsSize {
  using T = steps::FixedSizeCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}, {"fill", &step.fill}};
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double share = random.uniform();
    const auto offset = [&](int spare) { return static_cast<int>(std::max(spare, 0) * share); };
    sample.crop(offset(sample.width() - step.width), offset(sample.height() - step.height),
                step.width, step.height, step.fill);
  }
};

template <>
struct StepTraits<steps::RandomResizedCrop> : GivesItsSize {
  using T = steps::RandomResizedCrop;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"scale", &step.scale},
            {"ratio", &step.ratio},
            interpolation_of(step)};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0, 1);
    require(step.scale[1] > 0, "scale must reach above 0");
    require_within("ratio", step.ratio, 0.001, 1000);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    crop(step, sample, random);
    sample.resize(step.width, step.height, draw_filter(random, step.interpolation));
  }

 private:
  static void crop(const T& step, WorkingSample& sample, Random& random) {
    const int width = sample.width();
    const int height = sample.height();
    for (int attempt = 0; attempt < 10; ++attempt) {
      const double area = draw(random, step.scale) * width * height;
      const double ratio = draw_logarithmically(random, step.ratio);
      const int w = round_even(std::sqrt(area * ratio));
      const int h = round_even(std::sqrt(area / ratio));
      if (w > 0 && w <= width && h > 0 && h <= height) {
        const int top = random.between(0, height - h);
        return sample.crop(random.between(0, width - w), top, w, h);
      }
    }
    // Nothing fitted, so take the largest middle part of an allowed shape.
    const double shape = static_cast<double>(width) / height;
    const int w = shape > step.ratio[1] ? std::max(round_even(height * step.ratio[1]), 1) : width;
    const int h = shape < step.ratio[0] ? std::max(round_even(width / step.ratio[0]), 1) : height;
    sample.crop((width - w) / 2, (height - h) / 2, w, h);
  }
};

template <>
struct StepTraits<steps::Pad> {
  using T = steps::Pad;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"left", &step.left},      {"top", &step.top},   {"right", &step.right},
            {"bottom", &step.bottom},  {"fill", &step.fill}, padding_mode_of(step),
            segmentation_fill_of(step)};
  }
  static void check(const T& step) {
    for (const int side : {step.left, step.top, step.right, step.bottom})
      require_within("each side", side, 0, kMaxSide);
  }
  static CommonSize size(const T& step, CommonSize before) {
    if (!before) return {};
    return Size{before->width + step.left + step.right, before->height + step.top + step.bottom};
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    sample.crop(-step.left, -step.top, sample.width() + step.left + step.right,
                sample.height() + step.top + step.bottom, step.fill, step.padding_mode);
  }
};

template <>
struct StepTraits<steps::PadToSize> {
  using T = steps::PadToSize;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"to_multiple", &step.to_multiple},
            {"x", &step.x},
            {"y", &step.y},
            {"fill", &step.fill},
            padding_mode_of(step),
            segmentation_fill_of(step)};
  }
  static void check(const T& step) {
    for (const steps::Range& shares : {step.x, step.y}) require_within("x and y", shares, 0, 1);
  }
  static CommonSize size(const T& step, CommonSize before) {
    if (!before) return {};
    if (step.to_multiple)
      return Size{round_up(before->width, step.width), round_up(before->height, step.height)};
    return Size{std::max(before->width, step.width), std::max(before->height, step.height)};
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const Size padded = size(step, Size{sample.width(), sample.height()}).value_or(Size{});
    const auto offset = [&](int added, const steps::Range& shares) {
      return -random.between(static_cast<int>(added * shares[0]),
                             static_cast<int>(added * shares[1]));
    };
    const int left = offset(padded.width - sample.width(), step.x);
    sample.crop(left, offset(padded.height - sample.height(), step.y), padded.width, padded.height,
                step.fill, step.padding_mode);
  }
};

template <>
struct StepTraits<steps::ZoomOut> {
  using T = steps::ZoomOut;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"scale", &step.scale},
            {"fill", &step.fill},
            {"probability", &step.probability},
            segmentation_fill_of(step)};
  }
  static void check(const T& step) { require_within("scale", step.scale, 1, 64); }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double scale = draw(random, step.scale);
    const auto grown = [&](int length) {
      return static_cast<int>(std::min<double>(length * scale, kMaxPixels));
    };
    const int width = grown(sample.width());
    const int height = grown(sample.height());
    const auto left = static_cast<int>((width - sample.width()) * random.uniform());
    const auto top = static_cast<int>((height - sample.height()) * random.uniform());
    sample.crop(-left, -top, width, height, step.fill);
  }
};

}  // namespace stoker
