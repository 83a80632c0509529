#include "batch/buffer_pool.h"
#include "batch/sample_maker.h"
#include "stoker/loader.h"

namespace stoker {

struct Fetcher::Impl : BatchSpec {
  using BatchSpec::BatchSpec;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): as a Loader takes it
Fetcher::Fetcher(Dataset dataset, Pipeline pipeline, const FetchOptions& options,
                 Allocator allocator)
    : impl_(std::make_shared<const Impl>(
          std::move(dataset), std::move(pipeline),
          LoaderOptions{.seed = options.seed,
                        .dtype = options.dtype,
                        .memory_format = options.memory_format,
                        .keep_records = options.keep_records},
          allocator ? std::move(allocator) : recycling_allocator(0))) {}

Batch Fetcher::fetch(std::span<const std::size_t> indices, std::uint64_t epoch) const {
  // A call takes the thread's maker away while it runs, since a custom step may fetch too.
  thread_local std::unique_ptr<SampleMaker> spare;
  std::unique_ptr<SampleMaker> maker = std::exchange(spare, nullptr);
  if (!maker) maker = std::make_unique<SampleMaker>();
  if (indices.size() > 1) impl_->dataset.prefetch(indices);
  BatchAssembler batch(*impl_);
  batch.begin(epoch, indices.size());
  for (std::size_t slot = 0; slot < indices.size(); ++slot)
    maker->make(batch, slot, indices[slot], indices[slot]);
  spare = std::move(maker);
  return batch.finish();
}

}  // namespace stoker
