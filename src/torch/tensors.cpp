#include "tensors.h"

#include <c10/core/DeviceGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>
#include <torch/cuda.h>

#include <algorithm>
#include <array>

#include "base/errors.h"

namespace stoker {
namespace {

/// In the order of DType.
constexpr std::array kScalarTypes{torch::kBool,  torch::kByte,   torch::kChar,     torch::kUInt16,
                                  torch::kShort, torch::kUInt32, torch::kInt,      torch::kUInt64,
                                  torch::kLong,  torch::kHalf,   torch::kBFloat16, torch::kFloat,
                                  torch::kDouble};

/// The deleter of memory that a torch tensor owns.
struct OwnedByTensor {
  torch::Tensor bytes;
  void operator()(void* /*memory*/) { bytes.reset(); }
};

/// While one thread captures a CUDA graph, CUDA by default forbids all others to query an event, as
/// the pinned allocator does. This lifts that rule for the calling thread, for as long as it lives.
class RelaxedCaptureMode {
 public:
  RelaxedCaptureMode() { exchange(); }
  RelaxedCaptureMode(const RelaxedCaptureMode&) = delete;
  RelaxedCaptureMode& operator=(const RelaxedCaptureMode&) = delete;
  ~RelaxedCaptureMode() { exchange(); }

 private:
  void exchange() {
    // It is looked up in LibTorch's own runtime, so that this builds without the CUDA toolkit.
    static const auto function =
        reinterpret_cast<int (*)(int*)>(dlsym(RTLD_DEFAULT, "cudaThreadExchangeStreamCaptureMode"));
    if (function != nullptr) function(&mode_);
  }

  int mode_ = 2;  // cudaStreamCaptureModeRelaxed
};

}  // namespace

Device Conversion<torch::Device>::convert(const torch::Device& device) {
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
  if (!device.is_cuda()) return torch::empty(shape, dtype);
  // A new thread's current device is 0, and pinning there would create a context on it.
  const c10::DeviceGuard guard(device);
  const RelaxedCaptureMode relaxed;
  return torch::empty(shape, torch::dtype(dtype).pinned_memory(true));
}

Allocator host_allocator(torch::Device device) {
  return device.is_cuda() ? tensor_allocator(device) : recycling_allocator();
}

Allocator tensor_allocator(torch::Device device) {
  return [device](std::size_t bytes) {
    torch::Tensor memory = host_tensor(device, {static_cast<std::int64_t>(bytes)}, torch::kUInt8);
    void* data = memory.data_ptr();
    return std::shared_ptr<void>(data, OwnedByTensor{std::move(memory)});
  };
}

torch::ScalarType to_torch(DType dtype) { return kScalarTypes.at(static_cast<std::size_t>(dtype)); }

DType Conversion<torch::ScalarType>::convert(torch::ScalarType dtype) {
  const auto* found = std::find(kScalarTypes.begin(), kScalarTypes.end(), dtype);
  if (found == kScalarTypes.end())
    throw UsageError(cat("Stoker has no type for ", dtype, "; convert the tensor to another"));
  return static_cast<DType>(found - kScalarTypes.begin());
}

MemoryFormat Conversion<torch::MemoryFormat>::convert(torch::MemoryFormat format) {
  if (format == torch::MemoryFormat::ChannelsLast) return MemoryFormat::ChannelsLast;
  require(format == torch::MemoryFormat::Contiguous,
          "the memory format must be Contiguous or ChannelsLast");
  return MemoryFormat::ChannelsFirst;
}

torch::Tensor to_torch(Array array) {
  const auto owner = std::make_shared<Array>(std::move(array));
  const auto options = torch::dtype(to_torch(owner->dtype()));
  if (owner->size() == 0) return torch::empty(owner->shape(), options);
  return torch::from_blob(
      const_cast<std::uint8_t*>(owner->bytes().data()), owner->shape(),
      [owner](void* /*memory*/) {}, options);
}

Array to_array(const torch::Tensor& tensor) {
  require(tensor.defined(), "an undefined tensor makes no array");
  const torch::Tensor dense = tensor.detach().cpu().resolve_neg().contiguous();
  return {Conversion<torch::ScalarType>::convert(dense.scalar_type()),
          dense.sizes().vec(),
          {static_cast<const std::uint8_t*>(dense.const_data_ptr()), dense.nbytes()}};
}

torch::Tensor to_source(const Placement& placement, const torch::Tensor& boxes) {
  if (boxes.dim() == 0 || boxes.size(-1) != 4)
    throw UsageError(cat("boxes must have the shape [..., 4], not ", boxes.sizes()));
  Array corners = to_array(boxes.to(torch::kCPU, torch::kFloat64));
  for (auto rest = corners.values<double>(); !rest.empty(); rest = rest.subspan(4))
    std::ranges::copy(placement.to_source({rest[0], rest[1], rest[2], rest[3]}), rest.begin());
  return to_torch(std::move(corners))
      .to(boxes.device(), boxes.is_floating_point() ? boxes.scalar_type() : torch::kFloat32);
}

torch::Tensor corners_to_source(const Placement& placement, const torch::Tensor& boxes) {
  Placement of_corners = placement;
  of_corners.boxes_are_corners = of_corners.boxes_are_in_pixels = true;
  return to_source(of_corners, boxes);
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

std::uint64_t seed_from_torch() {
  const auto options = torch::dtype(torch::kInt64).device(torch::kCPU);
  return torch::randint(INT64_MAX, {}, options).item<std::int64_t>();
}

}  // namespace stoker
