#include "load/batch_builder.h"
#include "load/buffer_pool.h"

namespace stoker {

struct Fetcher::Impl : Recipe {
  using Recipe::Recipe;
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
  // On the heap, since a library that is loaded late has little room for thread-local data.
  thread_local const auto workspace = std::make_unique<Workspace>();
  if (indices.size() > 1) impl_->dataset.prefetch(indices);
  BatchBuilder builder(*impl_);
  builder.begin(epoch, indices.size());
  for (std::size_t slot = 0; slot < indices.size(); ++slot)
    builder.add(slot, indices[slot], indices[slot], *workspace);
  return builder.finish(*workspace);
}

}  // namespace stoker
