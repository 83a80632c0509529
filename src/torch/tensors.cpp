#include "tensors.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/cuda.h>

#include <array>

#include "base/errors.h"

#ifdef STOKER_CUDA_KERNEL
#include <c10/cuda/CUDAStream.h>

#include "normalize_kernel.h"
#endif

namespace stoker {
namespace {

/// The deleter of memory that a torch tensor owns.
struct OwnedByTensor {
  torch::Tensor bytes;
  void operator()(void* /*memory*/) { bytes.reset(); }
};

}  // namespace

Device DeviceTraits<torch::Device>::convert(const torch::Device& device) {
  if (device.is_cpu()) return {};
  if (!device.is_cuda())
    throw UsageError(cat("Stoker delivers to the CPU or CUDA, not to ", device));
  return {Device::Type::Cuda, device.index()};
}

torch::Device resolve(const Device& device) {
  if (device.type == Device::Type::Cpu) return torch::kCPU;
  const auto count = static_cast<int>(static_cast<unsigned char>(torch::cuda::device_count()));
  if (count == 0) {
    throw UsageError(
        "LibTorch finds no CUDA device; check nvidia-smi and that LibTorch is a CUDA "
        "build, or use torch::kCPU");
  }
  if (device.index >= count)
    throw UsageError(cat("there is no CUDA device ", device.index, " among ", count));
  if (device.index < 0) return c10::impl::VirtualGuardImpl(torch::kCUDA).getDevice();
  return {torch::kCUDA, static_cast<c10::DeviceIndex>(device.index)};
}

torch::Tensor host_tensor(torch::Device device, torch::IntArrayRef shape, torch::ScalarType dtype) {
  // A new thread's current device is 0, and pinning there would create a context on it.
  const c10::DeviceGuard guard(device);
  return torch::empty(shape, torch::dtype(dtype).pinned_memory(device.is_cuda()));
}

Allocator host_allocator(torch::Device device) {
  return [device](std::size_t bytes) {
    torch::Tensor memory = host_tensor(device, {static_cast<std::int64_t>(bytes)}, torch::kUInt8);
    void* data = memory.data_ptr();
    return std::shared_ptr<void>(data, OwnedByTensor{std::move(memory)});
  };
}

torch::ScalarType to_torch(DType dtype) {
  using T = torch::ScalarType;
  constexpr std::array kTypes{T::Bool,   T::Byte, T::Char, T::UInt16,   T::Short, T::UInt32, T::Int,
                              T::UInt64, T::Long, T::Half, T::BFloat16, T::Float, T::Double};
  return kTypes.at(static_cast<std::size_t>(dtype));
}

torch::Tensor to_torch(const Tensor& tensor) {
  if (!tensor.data) return {};
  const auto options = torch::dtype(to_torch(tensor.dtype));
  if (const auto* owner = std::get_deleter<OwnedByTensor>(tensor.data)) {
    return torch::empty({0}, options).set_(owner->bytes.storage(), 0, tensor.shape, tensor.strides);
  }
  return torch::from_blob(
      tensor.data.get(), tensor.shape, tensor.strides, [keep = tensor.data](void* /*memory*/) {},
      options);
}

TorchBatch to_torch(Batch batch) {
  TorchBatch out{{batch.epoch,
                  std::move(batch.indices),
                  {},
                  {},
                  std::move(batch.texts),
                  std::move(batch.placements),
                  std::move(batch.records)},
                 to_torch(batch.images),
                 to_torch(batch.labels)};
  for (const Tensor& view : batch.views) out.views.push_back(to_torch(view));
  for (const auto& [name, tensor] : batch.fields) out.fields[name] = to_torch(tensor);
  return out;
}

torch::Tensor normalize(const torch::Tensor& pixels, const ScaleAndBias& scaling, DType dtype) {
  const auto channels = static_cast<int>(pixels.size(1));
#ifdef STOKER_CUDA_KERNEL
  if (pixels.is_cuda() && pixels.numel() > 0) {
    torch::Tensor out = torch::empty_strided(pixels.sizes(), pixels.strides(),
                                             pixels.options().dtype(to_torch(dtype)));
    const FloatType type = dtype == DType::Float16    ? FloatType::Float16
                           : dtype == DType::BFloat16 ? FloatType::BFloat16
                                                      : FloatType::Float32;
    const NormalizeJob job{pixels.const_data_ptr<std::uint8_t>(),
                           out.data_ptr(),
                           static_cast<std::size_t>(pixels.numel()),
                           static_cast<std::size_t>(pixels.stride(1)),
                           channels,
                           type,
                           scaling};
    if (const char* error = launch_normalize(job, c10::cuda::getCurrentCUDAStream().stream())) {
      throw Error(
          cat("cannot run the normalise kernel (", error,
              "); build for this GPU with CMAKE_CUDA_ARCHITECTURES, or with STOKER_WITH_CUDA=OFF"));
    }
    return out;
  }
#endif
  torch::Tensor out = pixels.to(torch::kFloat32);
  for (int c = 0; c < channels; ++c) out.select(1, c).mul_(scaling.scale[c]).add_(scaling.bias[c]);
  return out.to(to_torch(dtype));
}

}  // namespace stoker
