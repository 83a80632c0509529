#include "augment/output_format.h"
#include "load/loop.h"
#include "record/layers.h"
#include "tensors.h"
#include "uploader.h"

namespace stoker {

constexpr const char* kCheckpointKey = "stoker_checkpoint";

namespace {

Loader loader_on_host(const Dataset& dataset, const Pipeline& pipeline, LoaderOptions options) {
  const torch::Device device = resolve(std::exchange(options.device, {}));
  if (!options.seed && options.ranks.world_size <= 1) options.seed = seed_from_torch();
  if (!device.is_cuda()) return {dataset, pipeline, std::move(options)};
  if (OutputFormat(pipeline, options.dtype).converts_on_gpu) options.dtype = DType::UInt8;
  return {dataset, pipeline, std::move(options), host_allocator(device)};
}

std::optional<TorchBatch> next_of(detail::Loop& loop, Uploader* gpu) {
  if (gpu != nullptr) return gpu->next(loop);
  std::optional<Batch> batch = loop.next();
  if (!batch) return std::nullopt;
  return to_torch(std::move(*batch));
}

}  // namespace

TorchLoader::TorchLoader(const Dataset& dataset, const Pipeline& pipeline,
                         const LoaderOptions& options)
    : Loader(loader_on_host(dataset, pipeline, options)) {
  std::vector<std::string> cameras;
  for (const Field& field : dataset.schema().fields) {
    if (is_camera(field)) cameras.push_back(field.name);
  }
  if (const torch::Device device = resolve(options.device); device.is_cuda())
    gpu_ = std::make_unique<Uploader>(device, options.dtype, options.on_warning, cameras);
}
TorchLoader::TorchLoader(TorchLoader&&) noexcept = default;
TorchLoader& TorchLoader::operator=(TorchLoader&&) noexcept = default;
TorchLoader::~TorchLoader() = default;

BatchIterator<TorchBatch> TorchLoader::begin() {
  return BatchIterator<TorchBatch>(
      [gpu = gpu_.get(), loop = detail::Loop(*this)]() mutable { return next_of(loop, gpu); });
}

std::optional<TorchBatch> TorchLoader::next() {
  detail::Loop loop = detail::Loop::of_next(*this);
  return next_of(loop, gpu_.get());
}

void TorchLoader::set_pipeline(const Pipeline& pipeline) {
  const OutputFormat present(*detail::Loop(*this).pipeline());
  require(!gpu_ || OutputFormat(pipeline).converts_on_gpu == present.converts_on_gpu,
          "on a GPU, the new pipeline must keep the samples, the channels and the layers that take "
          "colour steps; make a new loader");
  Loader::set_pipeline(pipeline);
}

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

LoaderOptions detail::options_like(const torch::data::DataLoaderOptions& stock) {
  LoaderOptions options{.batch_size = stock.batch_size(), .shuffle = true};
  if (stock.drop_last()) options.tail = Tail::Drop;
  if (stock.workers() > 0) options.workers = static_cast<int>(stock.workers());
  return options;
}

std::unique_ptr<TorchLoader> make_loader(const Dataset& dataset, const Pipeline& pipeline,
                                         const LoaderOptions& options) {
  return std::make_unique<TorchLoader>(dataset, pipeline, options);
}

}  // namespace stoker
