#include "uploader.h"

#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <map>

#include "augment/output_format.h"
#include "base/errors.h"
#include "tensors.h"

namespace stoker {
namespace {

void clear_padding(const TorchBatch& batch, const PaddedPicture& picture) {
  const torch::Tensor& all = !picture.camera.empty() ? batch.fields.at(picture.camera)
                             : picture.view > 0      ? batch.views[picture.view]
                                                     : batch.data;
  if (!all.is_floating_point()) return;
  const auto row = static_cast<std::int64_t>(picture.row);
  const torch::Tensor own = all.dim() == 5 ? all[row / all.size(1)][row % all.size(1)] : all[row];
  if (picture.height < own.size(-2)) own.slice(-2, picture.height).zero_();
  if (picture.width < own.size(-1)) own.slice(-1, picture.width).zero_();
}

/// All loaders share one stream for each device, since LibTorch gives a cached block only to the
/// stream that first allocated it.
c10::Stream side_stream(torch::Device device) {
  static std::mutex mutex;
  static std::map<c10::DeviceIndex, c10::Stream> streams;
  const std::lock_guard lock(mutex);
  if (!streams.contains(device.index())) {
    // High priority, so that the small kernel does not queue behind the model's.
    streams.emplace(
        device.index(),
        c10::impl::VirtualGuardImpl(device.type()).getStreamFromGlobalPool(device, true));
  }
  return streams.at(device.index());
}

}  // namespace

Uploader::Uploader(torch::Device device, std::optional<DType> dtype, WarningHandler on_warning,
                   std::vector<std::string> cameras)
    : device_(device),
      side_(side_stream(device)),
      dtype_(dtype),
      on_warning_(std::move(on_warning)),
      cameras_(std::move(cameras)) {}

std::optional<TorchBatch> Uploader::next(detail::Loop& loop) {
  hold_back();  // before the loader is asked, so that it counts as the step and not as data wait
  while (const std::shared_ptr<const Batch> batch = loop.due()) {
    TorchBatch delivered = hand_over(loop, batch);
    start_ahead(loop);
    give_warning();
    if (loop.accept(*batch)) return delivered;
  }
  return std::nullopt;
}

void Uploader::hold_back() {
  std::unique_lock lock(mutex_);
  for (const c10::Stream stream : std::exchange(users_, {}))
    steps_.push_back(std::make_unique<GpuEvent>(stream));
  // The last step stays queued, and keeps the GPU busy while the caller prepares the next.
  while (steps_.size() > 1) {
    const std::unique_ptr<GpuEvent> oldest = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    oldest->wait();
    lock.lock();
  }
}

TorchBatch Uploader::hand_over(const detail::Loop& loop,
                               const std::shared_ptr<const Batch>& batch) {
  const std::lock_guard lock(mutex_);
  std::optional<Upload> ahead = std::exchange(ahead_, std::nullopt);
  if (ahead && ahead->source != batch) ahead.reset();  // another loop's, whose memory serves again
  Upload upload = ahead ? std::move(*ahead) : start(loop, batch);
  const c10::Stream stream = current_stream(device_);
  // Both are needed: the wait orders the data, and the record stops the allocator from giving the
  // memory to a later upload while the caller's kernels are still queued.
  upload.done->hold_up(stream);
  for_each_tensor(upload.batch, [&](torch::Tensor& tensor) { tensor.record_stream(stream); });
  users_.push_back(stream);
  return std::move(upload.batch);
}

void Uploader::start_ahead(detail::Loop& loop) {
  const std::shared_ptr<const Batch> batch = loop.following();
  const std::lock_guard lock(mutex_);
  try {
    if (batch) ahead_ = start(loop, batch);
  } catch (const std::exception&) {
    ahead_.reset();  // the upload is tried again in that batch's turn, where its error belongs
  }
}

void Uploader::give_warning() {
  std::unique_lock lock(mutex_);
  const std::optional<std::string> warning = normalizer_.take_warning();
  lock.unlock();
  if (warning) warn(on_warning_, *warning);
}

Uploader::Upload Uploader::start(const detail::Loop& loop,
                                 const std::shared_ptr<const Batch>& batch) {
  if (const auto pipeline = loop.pipeline(); pipeline != pipeline_.lock()) {
    const OutputFormat format(*pipeline, dtype_);
    pipeline_ = pipeline;
    // With UInt8, the normalizer leaves a tensor of any type as it is.
    normalizer_.reset(format.scaling, format.converts_on_gpu ? format.dtype : DType::UInt8);
    clears_padding_ = format.converts_on_gpu && format.pads_to_zero;
  }
  // The step that gets this batch may need gradients, although the present one does not.
  const c10::InferenceMode ordinary_tensors(false);
  const c10::StreamGuard guard(side_);
  TorchBatch out = to_torch(*batch);
  for_each_tensor(out, [&](torch::Tensor& tensor) {
    // With the same strides and dtype, this is one plain copy from the pinned block.
    tensor = torch::empty_strided(tensor.sizes(), tensor.strides(),
                                  torch::device(device_).dtype(tensor.dtype()))
                 .copy_(tensor, /*non_blocking=*/true);
  });
  link_target(out);
  if (out.data.defined()) out.data = normalizer_(out.data);
  for (const std::string& name : cameras_) {
    if (const auto found = out.fields.find(name); found != out.fields.end())
      found->second = normalizer_(found->second);
  }
  for (std::size_t i = 0; i < out.views.size(); ++i)
    out.views[i] = i == 0 ? out.data : normalizer_(out.views[i]);
  for (const PaddedPicture& picture : batch->padded) {
    if (clears_padding_) clear_padding(out, picture);
  }
  return {batch, std::move(out), std::make_unique<GpuEvent>(side_)};
}

}  // namespace stoker
