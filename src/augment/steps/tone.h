#pragma once

// The steps that change the values of each channel by itself, and the artefacts of compression.

#include "augment/step.h"
#include "image/kernels/color.h"

namespace stoker {

template <>
struct StepTraits<steps::Levels> {
  using T = steps::Levels;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"gamma", &step.gamma},
            {"gain", &step.gain},
            {"offset", &step.offset},
            {"per_channel", &step.per_channel}};
  }
  static void check(const T& step) {
    require_within("gamma", step.gamma, 0.01, 100);
    require_within("gain", step.gain, 0, 255);
    require_within("offset", step.offset, -255, 255);
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const double gamma = draw(random, step.gamma);
    const double gain = draw(random, step.gain);
    std::array<double, 3> offsets{};
    for (double& offset : offsets) offset = draw(random, step.offset);
    sample.recolor([&](const Canvas& canvas) {
      for (int c = 0; c < canvas.channels; ++c)
        adjust_levels(canvas, c, gamma, gain, offsets[step.per_channel ? c : 0]);
    });
  }
};

template <>
struct StepTraits<steps::Posterize> {
  using T = steps::Posterize;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"bits", &step.bits}, {"probability", &step.probability}};
  }
  static void check(const T& step) { require_within("bits", step.bits, 0, 8); }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    sample.recolor(posterize, step.bits);
  }
};

template <>
struct StepTraits<steps::Sharpen> {
  using T = steps::Sharpen;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"factor", &step.factor}, {"probability", &step.probability}};
  }
  static void check(const T& step) { require_within("factor", step.factor, 0, 255); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    sample.recolor(adjust_sharpness, draw(random, step.factor), sample.scratch());
  }
};

template <class T, void (*kChange)(const Canvas&)>
struct RemapsHistogram {
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.recolor(kChange);
  }
};

template <>
struct StepTraits<steps::AutoContrast> : RemapsHistogram<steps::AutoContrast, auto_contrast> {};

template <>
struct StepTraits<steps::Equalize> : RemapsHistogram<steps::Equalize, equalize> {};

template <>
struct StepTraits<steps::Jpeg> {
  using T = steps::Jpeg;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) { return {{"quality", &step.quality}}; }
  static void check(const T& step) { require_within("quality", step.quality, 1, 100); }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int quality = random.between(round_even(step.quality[0]), round_even(step.quality[1]));
    sample.recolor([&](const Canvas& canvas) {
      Renderer renderer;
      const Color color = canvas.channels == 1 ? Color::Gray : Color::Rgb;
      const Bytes file = encode_jpeg(renderer.render(renderer.open(canvas), color), quality);
      renderer.render(renderer.open(ByteSpan(file), {}, false), canvas);
    });
  }
};

}  // namespace stoker
