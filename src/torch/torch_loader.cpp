#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "augment/to_float.h"
#include "hand_over.h"
#include "tensors.h"

namespace stoker {

/// HandOver's view of a GPU, through LibTorch's device-neutral classes, which need no CUDA headers.
class CudaGpu {
 public:
  using Output = TorchBatch;
  using Event = c10::Event;

  CudaGpu(torch::Device device, const Affine& affine, DType dtype)
      : device_(device),
        // High priority, so that the small kernel does not queue behind the model's.
        side_(c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true)),
        affine_(affine),
        dtype_(dtype) {}

  template <class Work>
  void on_side_stream(const Work& work) const {
    const c10::StreamGuard guard(side_);
    work();
  }
  Output upload(Batch batch) const {
    TorchBatch out = to_torch(std::move(batch));
    for_each_tensor(out, [&](torch::Tensor& tensor) {
      // With the same strides and dtype, this is one plain copy from the pinned block.
      tensor = torch::empty_strided(tensor.sizes(), tensor.strides(),
                                    torch::device(device_).dtype(tensor.dtype()))
                   .copy_(tensor, /*non_blocking=*/true);
    });
    if (out.data.defined() && dtype_ != DType::UInt8)
      out.data = normalize(out.data, affine_, dtype_);
    return out;
  }
  Event record() const {
    Event event(device_.type());
    event.record(current_stream());
    return event;
  }
  void wait_for(Event& event) const { event.block(current_stream()); }
  void mark_in_use(Output& batch) const {
    for_each_tensor(batch, [&](torch::Tensor& tensor) { tensor.record_stream(current_stream()); });
  }

 private:
  c10::Stream current_stream() const {
    return c10::impl::VirtualGuardImpl(device_.type()).getStream(device_);
  }

  torch::Device device_;
  c10::Stream side_;
  Affine affine_;
  DType dtype_;
};

struct TorchLoader::Impl {
  std::optional<HandOver<CudaGpu>> gpu;
  Loader loader;
};

TorchLoader::TorchLoader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options) {
  const torch::Device device = resolve(options.device);
  LoaderOptions on_host = options;
  on_host.device = {};
  std::optional<HandOver<CudaGpu>> gpu;
  Allocator allocator;
  if (device.is_cuda()) {
    gpu.emplace(CudaGpu(device, affine_of(pipeline), output_dtype(pipeline, options.dtype)));
    on_host.dtype = DType::UInt8;
    allocator = host_allocator(device);
  }
  impl_ =
      std::make_unique<Impl>(Impl{std::move(gpu), Loader(std::move(dataset), std::move(pipeline),
                                                         on_host, std::move(allocator))});
}
TorchLoader::TorchLoader(TorchLoader&&) noexcept = default;
TorchLoader& TorchLoader::operator=(TorchLoader&&) noexcept = default;
TorchLoader::~TorchLoader() = default;

BatchIterator<TorchLoader, TorchBatch> TorchLoader::begin() {
  start_epoch();
  return BatchIterator<TorchLoader, TorchBatch>(*this);
}

void TorchLoader::start_epoch() {
  if (impl_->gpu) impl_->gpu->discard();
  impl_->loader.start_epoch();
}

void TorchLoader::set_epoch(std::uint64_t epoch) {
  if (impl_->gpu) impl_->gpu->discard();
  impl_->loader.set_epoch(epoch);
}

std::optional<TorchBatch> TorchLoader::next() {
  if (impl_->gpu) return impl_->gpu->next(impl_->loader);
  std::optional<Batch> batch = impl_->loader.next();
  if (!batch) return std::nullopt;
  return to_torch(std::move(*batch));
}

std::size_t TorchLoader::size() const { return impl_->loader.size(); }
std::uint64_t TorchLoader::epoch() const { return impl_->loader.epoch(); }
int TorchLoader::workers() const { return impl_->loader.workers(); }

std::unique_ptr<TorchLoader> make_loader(Dataset dataset, Pipeline pipeline,
                                         const LoaderOptions& options) {
  return std::make_unique<TorchLoader>(std::move(dataset), std::move(pipeline), options);
}

}  // namespace stoker
