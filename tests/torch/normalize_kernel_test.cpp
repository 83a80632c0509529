// The arithmetic of the CUDA kernel, run on the CPU. This needs no LibTorch.

#include "torch/normalize_kernel.h"

#include "augment/output_format.h"
#include "image/kernels/to_float.h"
#include "support/batches.h"
#include "support/images.h"

namespace stoker::test {
namespace {

TEST(NormalizeKernel, GivesTheCpuPathsBits) {
  constexpr std::size_t kImages = 3;
  const ScaleAndBias scaling = scale_and_bias_of(presets::imagenet_eval());
  for (const auto& [type, dtype] : {std::pair{FloatType::Float32, DType::Float32},
                                    {FloatType::Float16, DType::Float16},
                                    {FloatType::BFloat16, DType::BFloat16}}) {
    for (int variant = 0; variant < 8; ++variant) {
      const int width = variant % 2 == 0 ? 1 : 13;
      const int channels = variant / 2 % 2 == 0 ? 1 : 3;
      Array pixels = draw_scene(width, 7 * kImages, channels, 1, 255);
      Canvas canvas{pixels.values<std::uint8_t>().data(), width, 7, channels, variant >= 4};
      Bytes wanted(pixels.size() * size_of(dtype) + 64, 0xAB);  // the rest must stay untouched
      Bytes got = wanted;
      for (std::size_t n = 0; n < kImages; ++n, canvas.data += canvas.bytes()) {
        to_float(canvas, scaling, dtype, &wanted[n * canvas.bytes() * size_of(dtype)]);
      }
      const NormalizeJob job{pixels.bytes().data(),
                             got.data(),
                             pixels.size(),
                             canvas.interleaved ? 1 : canvas.pixels(),
                             channels,
                             type,
                             scaling};
      for (std::size_t thread = 0; thread < 256; ++thread) normalize_thread(job, thread);
      EXPECT_TRUE(got == wanted) << variant;
    }
  }
}

}  // namespace
}  // namespace stoker::test
