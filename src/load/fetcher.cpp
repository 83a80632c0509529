#include "stoker/fetcher.h"

#include <mutex>
#include <random>

#include "batch/loose_fields.h"
#include "batch/sample_maker.h"
#include "load/request_log.h"
#include "load/sample_fetcher.h"
#include "load/skip_log.h"
#include "stoker/loader_options.h"

namespace stoker {
namespace {

/// With a `draw`, that number names the samples' random steps. Without one, their indices do.
Batch make_on_this_thread(const BatchSpec& spec, std::span<const std::size_t> records,
                          std::uint64_t epoch, std::optional<std::uint64_t> draw,
                          std::vector<Skipped>& skipped) {
  const std::vector<std::size_t> indices = spec.table.samples_of(records);
  // A call takes the thread's maker away while it runs, since a custom step may fetch too.
  thread_local std::unique_ptr<SampleMaker> spare;
  std::unique_ptr<SampleMaker> maker = std::exchange(spare, nullptr);
  if (!maker) maker = std::make_unique<SampleMaker>();
  HeldRecords::look_at_files_again();
  if (indices.size() > 1 && !spec.held) impl_of(spec.dataset).prefetch(indices, Portion::Head);
  BatchAssembler batch(spec);
  batch.begin({epoch, draw.value_or(indices.empty() ? 0 : indices[0])}, indices.size());
  for (std::size_t slot = 0; slot < indices.size(); ++slot)
    maker->make(batch, slot, indices[slot], draw ? *draw + slot : indices[slot]);
  const std::size_t rows = batch.lay_out();
  for (std::size_t row = 0; row < rows; ++row) batch.fill_row(row, maker->spare_pixels());
  spare = std::move(maker);
  skipped = batch.skipped();
  return batch.take();
}

}  // namespace

struct Fetcher::Impl {
  Impl(const Dataset& dataset, const Pipeline& pipeline, const LoaderOptions& options,
       Allocator allocator)
      : spec(dataset, pipeline, options, std::move(allocator)),
        requests(dataset.size(), Ranks::from_environment()),
        max_skipped(options.max_skipped),
        on_warning(options.on_warning) {
    spec.hold_records(1);
  }

  RequestLog::Turn turn_of(std::span<const std::size_t> indices) {
    const RequestLog::Turn turn = requests.note(indices);
    if (spec.settings().counts_epochs && !turn.epoch) {
      throw UsageError(cat(spec.dataset.path().string(),
                           ": a step has until_epoch, and no epoch has been set; call set_epoch() "
                           "before each epoch, or use a loader of Stoker's"));
    }
    return turn;
  }

  Batch make(std::span<const std::size_t> indices, std::uint64_t epoch,
             std::optional<std::uint64_t> draw) {
    std::vector<Skipped> skipped;
    Batch batch = make_on_this_thread(spec, indices, epoch, draw, skipped);
    for (const Skipped& one : skipped) {
      const std::lock_guard lock(mutex);
      if (const auto warning = skip_log.note(one, max_skipped)) warn(on_warning, *warning);
    }
    return batch;
  }

  Batch make(std::span<const std::size_t> indices, const RequestLog::Turn& turn) {
    Batch batch = make(indices, turn.epoch.value_or(0), turn.draw);
    batch.epoch = turn.epoch.value_or(turn.passes);
    return batch;
  }

  BatchSpec spec;
  RequestLog requests;
  const std::size_t max_skipped;
  const WarningHandler on_warning;
  /// The handler may fetch too.
  std::recursive_mutex mutex;
  SkipLog skip_log;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): as a Loader takes it
Fetcher::Fetcher(Dataset dataset, Pipeline pipeline, const FetchOptions& options,
                 Allocator allocator)
    : impl_(std::make_shared<Impl>(
          dataset, pipeline,
          LoaderOptions{.seed = options.seed ? *options.seed : std::random_device()(),
                        .on_error = options.on_error,
                        .max_skipped = options.max_skipped,
                        .dtype = options.dtype,
                        .memory_format = options.memory_format,
                        .target = options.target,
                        .window = options.window,
                        .cameras = options.cameras,
                        .keep_records = options.keep_records,
                        .on_warning = options.on_warning},
          allocator ? std::move(allocator) : recycling_allocator())) {}

Batch Fetcher::fetch(std::span<const std::size_t> indices) const {
  return impl_->make(indices, impl_->turn_of(indices));
}

std::vector<Batch> Fetcher::fetch_each(std::span<const std::size_t> indices) const {
  RequestLog::Turn turn = impl_->turn_of(indices);
  const BatchSpec& spec = impl_->spec;
  if (indices.size() > 1 && !spec.held)
    impl_of(spec.dataset).prefetch(spec.table.samples_of(indices), Portion::Head);
  std::vector<Batch> batches;
  for (const std::size_t& index : indices) {
    batches.push_back(impl_->make({&index, 1}, turn));
    turn.draw += spec.table.samples_of({&index, 1}).size();
  }
  return batches;
}

Batch Fetcher::fetch(std::span<const std::size_t> indices, std::uint64_t epoch) const {
  return impl_->make(indices, epoch, std::nullopt);
}

void Fetcher::set_epoch(std::uint64_t epoch) const { impl_->requests.set_epoch(epoch); }

struct SampleFetcher::Impl : BatchSpec {
  using BatchSpec::BatchSpec;
};

SampleFetcher::SampleFetcher(const Dataset& dataset, const Pipeline& pipeline, bool keep_records,
                             bool planar, const WarningHandler& on_warning)
    : planar_(planar) {
  // The caller copies the pixels and frees them at once, which needs no pool and so no lock.
  const Allocator from_heap = [](std::size_t bytes) -> std::shared_ptr<void> {
    return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
  };
  LoaderOptions options{.seed = 0, .target = "none", .keep_records = keep_records};
  if (!planar) {
    options.dtype = pipeline.decode().sample_type();
    options.memory_format = MemoryFormat::ChannelsLast;
  }
  options.on_warning = on_warning;
  impl_ = std::make_shared<const Impl>(dataset, pipeline, options, from_heap);
  if (const std::string_view step = impl_->settings().step_for_batches; !step.empty()) {
    throw UsageError(cat(dataset.path().string(), ": ", step,
                         " needs a batch, and a dataset's pipeline sees one sample at a time; "
                         "leave the step out, or use a Loader"));
  }
  if (impl_->settings().counts_epochs) {
    throw UsageError(cat(dataset.path().string(),
                         ": a step has until_epoch, and a dataset's pipeline never learns the "
                         "epoch; assign another pipeline at that epoch, or use a Loader"));
  }
}

std::vector<std::string> SampleFetcher::layers() const {
  std::vector<std::string> names;
  for (const PictureSettings& layer : std::span(impl_->settings().pictures).subspan(1))
    names.push_back(layer.name);
  return names;
}

Batch SampleFetcher::fetch(std::size_t index, std::uint64_t seed) const {
  // A sample's draws are a hash of the epoch among other things, so any number serves as one.
  std::vector<Skipped> none;
  return make_on_this_thread(*impl_, {&index, 1}, seed, std::nullopt, none);
}

}  // namespace stoker
