#include "normalizer.h"

#include <cstring>

#include "base/errors.h"
#include "tensors.h"

#ifdef STOKER_CUDA_KERNEL
#include <c10/cuda/CUDAStream.h>

#include "normalize_kernel.h"
#endif

namespace stoker {

torch::Tensor Normalizer::operator()(const torch::Tensor& pixels) {
  if (dtype_ == DType::UInt8) return pixels;
  if (pixels.dim() == 5)
    return (*this)(pixels.flatten(0, 1)).unflatten(0, pixels.sizes().slice(0, 2));
  torch::Tensor out = torch::empty_strided(pixels.sizes(), pixels.strides(),
                                           pixels.options().dtype(to_torch(dtype_)));
  if (pixels.numel() == 0) return out;
  if (!pixels.is_cuda() || kernel_failed_ || !run_kernel(pixels, out)) run_operators(pixels, out);
  return out;
}

bool Normalizer::run_kernel([[maybe_unused]] const torch::Tensor& pixels,
                            [[maybe_unused]] const torch::Tensor& out) {
#ifdef STOKER_CUDA_KERNEL
  const FloatType type = dtype_ == DType::Float16    ? FloatType::Float16
                         : dtype_ == DType::BFloat16 ? FloatType::BFloat16
                                                     : FloatType::Float32;
  // Clang does not link with the typed const_data_ptr<>() of a LibTorch that GCC built.
  const NormalizeJob job{static_cast<const std::uint8_t*>(pixels.const_data_ptr()),
                         out.data_ptr(),
                         static_cast<std::size_t>(pixels.numel()),
                         static_cast<std::size_t>(pixels.stride(1)),
                         static_cast<int>(pixels.size(1)),
                         type,
                         scaling_};
  const LaunchError error = launch_normalize(job, c10::cuda::getCurrentCUDAStream().stream());
  if (error.cause == nullptr) return true;
  warning_ = cat("the normalising kernel does not run on ", pixels.device(), " (", error.cause,
                 "), so LibTorch's operators take its place, with the same output; to get the "
                 "faster kernel back, ",
                 error.remedy);
  kernel_failed_ = true;
#endif
  return false;
}

void Normalizer::run_operators(const torch::Tensor& pixels, const torch::Tensor& out) {
  if (!scale_and_bias_.defined()) {
    const torch::Tensor values = host_tensor(pixels.device(), {2, 3, 1, 1}, torch::kFloat32);
    std::memcpy(values.data_ptr(), &scaling_, sizeof scaling_);
    scale_and_bias_ = values.to(pixels.device(), /*non_blocking=*/true);
  }
  const torch::Tensor values = scale_and_bias_.narrow(1, 0, pixels.size(1));
  // The product is rounded to float32 first, as the kernel does. For a 16-bit type that takes
  // another buffer, which bands of rows keep small.
  const bool in_place = dtype_ == DType::Float32;
  const std::vector<torch::Tensor> sources = pixels.chunk(in_place ? 1 : 4, 2);
  std::vector<torch::Tensor> targets = out.chunk(in_place ? 1 : 4, 2);
  const torch::Tensor spare = in_place ? out : torch::empty_like(sources[0], torch::kFloat32);
  for (std::size_t band = 0; band < sources.size(); ++band) {
    torch::Tensor scaled = spare.narrow(2, 0, sources[band].size(2));
    torch::mul_out(scaled, sources[band], values[0]);
    torch::add_out(targets[band], scaled, values[1]);
  }
}

}  // namespace stoker
