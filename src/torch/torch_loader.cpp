#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "augment/output_format.h"
#include "hand_over.h"
#include "stoker/detail/loop.h"
#include "tensors.h"

namespace stoker {

constexpr const char* kCheckpointKey = "stoker_checkpoint";

/// HandOver's view of a GPU, through LibTorch's device-neutral classes, which need no CUDA headers.
class CudaGpu {
 public:
  using Output = TorchBatch;
  using Event = c10::Event;

  CudaGpu(torch::Device device, const ScaleAndBias& scaling, DType dtype)
      : device_(device),
        // High priority, so that the small kernel does not queue behind the model's.
        side_(c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true)),
        scaling_(scaling),
        dtype_(dtype) {}

  template <class Work>
  auto on_side_stream(const Work& work) const {
    const c10::StreamGuard guard(side_);
    return work();
  }
  Output upload(Batch batch) const {
    TorchBatch out = to_torch(std::move(batch));
    for_each_tensor(out, [&](torch::Tensor& tensor) {
      // With the same strides and dtype, this is one plain copy from the pinned block.
      tensor = torch::empty_strided(tensor.sizes(), tensor.strides(),
                                    torch::device(device_).dtype(tensor.dtype()))
                   .copy_(tensor, /*non_blocking=*/true);
    });
    if (out.data.defined() && dtype_ != DType::UInt8) {
      out.data = normalize(out.data, scaling_, dtype_);
      for (std::size_t i = 1; i < out.views.size(); ++i)
        out.views[i] = normalize(out.views[i], scaling_, dtype_);
    }
    if (!out.views.empty()) out.views[0] = out.data;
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
  ScaleAndBias scaling_;
  DType dtype_;
};

struct TorchLoader::Impl {
  std::optional<TorchBatch> next(detail::Loop& loop) const {
    if (gpu) return gpu->next(loop);
    std::optional<Batch> batch = loop.next();
    if (!batch) return std::nullopt;
    return to_torch(std::move(*batch));
  }

  std::unique_ptr<HandOver<CudaGpu>> gpu;
  Loader loader;
};

TorchLoader::TorchLoader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options) {
  const torch::Device device = resolve(options.device);
  LoaderOptions on_host = options;
  on_host.device = {};
  std::unique_ptr<HandOver<CudaGpu>> gpu;
  Allocator allocator;
  if (device.is_cuda()) {
    gpu = std::make_unique<HandOver<CudaGpu>>(
        CudaGpu(device, scale_and_bias_of(pipeline), output_dtype(pipeline, options.dtype)));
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
  return BatchIterator<TorchLoader, TorchBatch>(
      [impl = impl_.get(), loop = detail::Loop(impl_->loader)]() mutable {
        return impl->next(loop);
      });
}

std::optional<TorchBatch> TorchLoader::next() {
  detail::Loop loop = detail::Loop::of_next(impl_->loader);
  return impl_->next(loop);
}

void TorchLoader::start_epoch() { impl_->loader.start_epoch(); }
void TorchLoader::set_epoch(std::uint64_t epoch) { impl_->loader.set_epoch(epoch); }
std::size_t TorchLoader::size() const { return impl_->loader.size(); }
std::uint64_t TorchLoader::epoch() const { return impl_->loader.epoch(); }
LoaderStats TorchLoader::stats() const { return impl_->loader.stats(); }
Checkpoint TorchLoader::checkpoint() const { return impl_->loader.checkpoint(); }
void TorchLoader::restore(const Checkpoint& checkpoint) { impl_->loader.restore(checkpoint); }

torch::serialize::OutputArchive& operator<<(torch::serialize::OutputArchive& archive,
                                            const Checkpoint& checkpoint) {
  archive.write(kCheckpointKey, c10::IValue(checkpoint.to_json()));
  return archive;
}

torch::serialize::InputArchive& operator>>(torch::serialize::InputArchive& archive,
                                           Checkpoint& checkpoint) {
  c10::IValue json;
  if (!archive.try_read(kCheckpointKey, json) || !json.isString()) {
    throw DataError("the archive holds no checkpoint of a loader; check that it is the right file");
  }
  checkpoint = Checkpoint::from_json(json.toStringRef());
  return archive;
}

int TorchLoader::workers() const { return impl_->loader.workers(); }

std::unique_ptr<TorchLoader> make_loader(Dataset dataset, Pipeline pipeline,
                                         const LoaderOptions& options) {
  return std::make_unique<TorchLoader>(std::move(dataset), std::move(pipeline), options);
}

}  // namespace stoker
