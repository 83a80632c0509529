#include <cmath>

#include "augment/output_format.h"
#include "image/kernels/to_float.h"
#include "image/renderer.h"
#include "stoker/random.h"
#include "support/files.h"
#include "support/images.h"

namespace stoker::test {
namespace {

/// One output pixel's normalised triangle weights over the whole source.
std::vector<double> weights_for(const Axis& axis, int i) {
  const double center = axis.origin + ((axis.flipped ? axis.size - 1 - i : i) + 0.5) * axis.step;
  std::vector<double> weights(axis.high);
  double sum = 0;
  for (int s = axis.low; s < axis.high; ++s) {
    sum += weights[s] = std::max(1 - std::abs(s + 0.5 - center) / std::max(axis.step, 1.0), 0.0);
  }
  for (double& weight : weights) weight /= sum;
  return weights;
}

Array reference_resample(const Array& source, const GeometryPlan& plan) {
  Array out(DType::UInt8, {plan.y.size, plan.x.size, 3});
  const std::size_t stride = source.shape()[1] * 3;
  auto to = out.values<std::uint8_t>().begin();
  for (int y = 0; y < plan.y.size; ++y) {
    std::vector<double> row(stride);
    const auto down = weights_for(plan.y, y);
    for (std::size_t s = 0; s < down.size(); ++s) {
      for (std::size_t i = 0; down[s] > 0 && i < stride; ++i)
        row[i] += down[s] * source.bytes()[s * stride + i];
    }
    for (int x = 0; x < plan.x.size; ++x) {
      const auto across = weights_for(plan.x, x);
      for (std::size_t c = 0; c < 3; ++c) {
        double sum = 0;
        for (std::size_t s = 0; s < across.size(); ++s) sum += across[s] * row[3 * s + c];
        *to++ = static_cast<std::uint8_t>(std::lround(sum));
      }
    }
  }
  return out;
}

void random_steps(Random& random, Axis& axis, int smallest) {
  const auto crop = [&] {
    const int length = random.between(1, axis.size);
    axis.crop(random.between(0, axis.size - length), length);
  };
  if (random.uniform() < 0.7) crop();
  axis.flipped = random.uniform() < 0.5;
  axis.resize(random.between(smallest, random.uniform() < 0.3 ? smallest + 2 : 70));
  if (random.uniform() < 0.3) crop();
}

TEST(Resample, AgreesWithTheScalarReference) {
  on_every_target([] {
    Renderer renderer;
    for (std::uint64_t seed = 0; seed < 150; ++seed) {
      Random random{seed};
      const Array source = draw_scene(random.between(1, 260), random.between(1, 260), 3, seed, 200);
      const Bytes file = encode_png(source);
      GeometryPlan plan = renderer.open(file, {}, true);
      random_steps(random, plan.x, 1);
      random_steps(random, plan.y, 1);
      ASSERT_LE(
          largest_difference(renderer.render(plan, Color::Rgb), reference_resample(source, plan)),
          1)
          << seed;
    }
  });
}

TEST(Resample, OnPlanesAgreesWithResamplingLibjpegsPixels) {
  Renderer renderer;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random{seed, 1};
    const Bytes file = make_jpeg(
        draw_scene(random.between(1, 150), random.between(1, 150), seed % 5 == 0 ? 1 : 3, seed),
        {.blocks_x = random.between(1, 2), .blocks_y = random.between(1, 2)});
    GeometryPlan plan = renderer.open(file, {}, true);
    random_steps(random, plan.x, 30);
    random_steps(random, plan.y, 30);
    ASSERT_LE(largest_difference(renderer.render(plan, Color::Rgb),
                                 reference_resample(libjpeg_pixels(file), plan)),
              2)
        << seed;
  }
}

TEST(Resample, GivesTheSamePixelsOnEveryTargetWithOrWithoutAnIndex) {
  Renderer renderer;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Random random{seed, 2};
    const Bytes file =
        make_jpeg(draw_scene(random.between(1, 300), random.between(1, 300), 3, seed, 100),
                  {.blocks_x = random.between(1, 2),
                   .blocks_y = random.between(1, 2),
                   .orientation = random.between(1, 8)});
    const Bytes index = seek_index_of(file);
    GeometryPlan plan = renderer.open(file, {}, true);
    random_steps(random, plan.x, 1);
    random_steps(random, plan.y, 1);
    const Array wanted = renderer.render(plan, Color::Rgb);
    renderer.open(file, index, true);
    on_every_target([&] {
      ASSERT_EQ(largest_difference(renderer.render(plan, Color::Rgb), wanted), 0) << seed;
    });
  }
}

TEST(Resample, KeepsFlatColoursAtAnyScale) {
  Renderer renderer;
  for (const std::uint8_t level : {0, 1, 127, 254, 255}) {
    const Bytes file = encode_png(Array(DType::UInt8, {600, 600, 1}, Bytes(360000, level)));
    for (const int size : {1, 7, 19, 224, 700}) {
      GeometryPlan plan = renderer.open(file, {}, true);
      plan.x.resize(size);
      plan.y.resize(size);
      EXPECT_THAT(renderer.render(plan, Color::Gray).bytes(), testing::Each(level)) << size;
    }
  }
}

TEST(Render, ATurnedImageResamplesAsItsUprightPixelsDo) {
  Renderer renderer;
  for (std::uint64_t seed = 0; seed < 64; ++seed) {
    Random random{seed, 3};
    const Bytes file = make_jpeg(draw_scene(90, 61, 3, seed),
                                 {.blocks_x = 2, .orientation = static_cast<int>(seed % 8) + 1});
    GeometryPlan plan = renderer.open(file, {}, true);
    random_steps(random, plan.x, 30);
    random_steps(random, plan.y, 30);
    ASSERT_LE(largest_difference(renderer.render(plan, Color::Rgb),
                                 reference_resample(decode_image(file), plan)),
              2)
        << seed;
    ASSERT_EQ(largest_difference(decode_image(file, {.apply_exif = false}), libjpeg_pixels(file)),
              0);
  }
}

TEST(Render, LayoutsAndColoursHoldTheSamePixels) {
  Renderer renderer;
  for (int variant = 0; variant < 8; ++variant) {
    const Array source = draw_scene(53, 37, 3, 1);
    const Bytes file =
        variant / 2 == 0 ? encode_png(source) : make_jpeg(source, {.orientation = variant});
    GeometryPlan plan = renderer.open(file, {}, true);
    if (variant % 2 == 0) plan.x.resize(35);
    const Array rgb = renderer.render(plan, Color::Rgb);
    const Array bgr = renderer.render(plan, Color::Bgr);
    const Array gray = renderer.render(plan, Color::Gray);
    Bytes planar(rgb.size());
    Canvas canvas = canvas_for(plan, Color::Bgr, false);
    canvas.data = planar.data();
    renderer.render(plan, canvas);
    for (std::size_t i = 0; i < gray.size(); ++i) {
      ASSERT_NEAR(
          gray.number(i),
          0.299 * rgb.number(3 * i) + 0.587 * rgb.number(3 * i + 1) + 0.114 * rgb.number(3 * i + 2),
          1.5);
      for (std::size_t c = 0; c < 3; ++c) {
        ASSERT_EQ(bgr.integer(3 * i + c), rgb.integer(3 * i + 2 - c));
        ASSERT_EQ(planar[c * gray.size() + i], bgr.integer(3 * i + c));
      }
    }
  }
}

TEST(ToFloat, NormalisesEachChannelInEitherLayout) {
  const steps::Normalize imagenet;
  Array pixels = draw_scene(31, 17, 3, 1, 255);
  on_every_target([&] {
    for (const bool interleaved : {false, true}) {
      const Canvas canvas{pixels.values<std::uint8_t>().data(), 31, 17, 3, interleaved};
      for (const auto& [dtype, error] :
           {std::pair{DType::Float32, 1e-6}, {DType::Float16, 1e-3}, {DType::BFloat16, 8e-3}}) {
        Bytes out(pixels.size() * size_of(dtype));
        to_float(canvas, scale_and_bias_of(presets::imagenet_eval()), dtype, out.data());
        const Array values(dtype, pixels.shape(), out);
        for (std::size_t i = 0; i < pixels.size(); ++i) {
          const std::size_t c = interleaved ? i % 3 : i / canvas.pixels();
          ASSERT_NEAR(values.number(i),
                      (pixels.number(i) / 255 - imagenet.mean[c]) / imagenet.std[c], error);
        }
      }
    }
  });
}

}  // namespace
}  // namespace stoker::test
