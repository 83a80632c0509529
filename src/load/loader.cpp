#include "stoker/loader.h"

#include <algorithm>
#include <random>

#include "batch/buffer_pool.h"
#include "host/cpus.h"
#include "load/loader_impl.h"
#include "store/check_output.h"
#include "text/figures.h"

namespace stoker {
namespace {

std::size_t large_tensors_in(const BatchSpec& spec) {
  std::size_t in_tracks = 0;
  for (const Track& track : spec.tracks) in_tracks += large_tensors_in(*track.spec);
  const PipelineSettings& settings = spec.settings();
  const std::size_t heatmaps = settings.heatmaps.index() == 0 ? 0 : 5;
  const std::array masks{settings.masks.instances, settings.padding.pixel_mask,
                         settings.schema.find(fields::kSegmentation) != nullptr};
  const auto is_array = [](const Field& field) {
    return field.type == FieldType::Array && !field.per_box && !field.shape.empty();
  };
  return in_tracks + heatmaps + spec.outputs.size() + std::ranges::count(masks, true) +
         std::ranges::count_if(settings.schema.fields, is_array);
}

void warn_of_remote_shuffle(const BatchSpec& spec, const LoaderOptions& options) {
  if (!spec.order.shuffled() || spec.order.by_blocks() || options.ranks.rank != 0) return;
  const auto [bytes, cache_limit] = impl_of(spec.dataset).remote_size();
  if (bytes <= cache_limit) return;
  warn(options.on_warning, cat(spec.dataset.path().string(), ": its ", byte_size(bytes),
                               " do not fit in the cache of ", byte_size(cache_limit),
                               ", so a full shuffle makes a request for most records in "
                               "every epoch; raise STOKER_DATA_CACHE_BYTES, or ",
                               advice_of_block_order()));
}

/// Gives the options their seed, and refuses to let each rank train on all samples unasked.
LoaderOptions settled(LoaderOptions options, const Dataset& dataset) {
  if (options.ranks.world_size == 0 && shuffles(options)) {
    if (const int ranks = Ranks::from_environment().world_size; ranks > 1) {
      throw UsageError(cat(dataset.path().string(), ": this process is one of ", ranks,
                           " ranks, and the loader has not been told whether they share the "
                           "samples; give it .ranks = stoker::Ranks::from_environment() if they "
                           "do, or .ranks = {0, 1} if each is to take them all"));
    }
  }
  if (!options.seed && options.ranks.world_size <= 1) {
    std::random_device entropy;
    options.seed = std::uniform_int_distribution<std::uint64_t>()(entropy);
  }
  return options;
}

/// It takes the indices and the weights out of the options.
std::shared_ptr<const BatchSpec> make_spec(const Dataset& dataset, const Pipeline& pipeline,
                                           LoaderOptions& options, Allocator allocator) {
  require(options.device.type == Device::Type::Cpu,
          "stoker::Loader delivers to the CPU; for a GPU use stoker::make_loader()");
  if (!options.trace.empty()) check_output(options.trace, {dataset.path()});
  check_read_timeout(options.read_timeout);
  ReadWatch watch(ReadWatch::Role::Caller, options.read_timeout,
                  [&](const std::string& message) { warn(options.on_warning, message); });
  const ReadWatch::Attached attached(watch);
  const std::size_t batches = std::min<std::size_t>(queue_depth(options), 64) + 2;
  auto spec = std::make_shared<BatchSpec>(dataset, pipeline, take_with_lists(options),
                                          std::move(allocator));
  if (!spec->allocator) spec->allocator = recycling_allocator(batches * large_tensors_in(*spec));
  if (options.read_ahead_bytes > 0) spec->hold_records(options.ranks.world_size);
  check_order(spec->order, spec->dataset, options);
  warn_of_remote_shuffle(*spec, options);
  if (const auto& run = options.iterations) {
    require(run->start <= run->max, "the start of the iterations is past their maximum");
    require(run->start < kMaxBatches, "the start of the iterations must be below 2^62");
    require(
        spec->order.batches(0) > 0,
        "an epoch has no batch, so iterations cannot run; lower batch_size, or use another tail");
  }
  return spec;
}

Clock::time_point deadline_after(std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kLongest = std::chrono::years(10);
  return Clock::now() + std::clamp(patience, std::chrono::milliseconds(0), kLongest);
}

}  // namespace

Loader::Loader(const Dataset& dataset, const Pipeline& pipeline, LoaderOptions options,
               Allocator allocator) {
  LoaderOptions all = settled(std::move(options), dataset);
  auto spec = make_spec(dataset, pipeline, all, std::move(allocator));
  impl_ = std::make_unique<Impl>(std::move(spec), all);
}
Loader::Loader(Loader&&) noexcept = default;

Loader& Loader::operator=(Loader&& other) noexcept {
  impl_.swap(other.impl_);
  return *this;
}

Loader::~Loader() {
  // A forked child has no threads to join, and one of them may have held the lock.
  if (impl_ && !impl_->in_own_process()) [[maybe_unused]]
    const Impl* abandoned = impl_.release();
}

BatchIterator<Batch> Loader::begin() {
  return BatchIterator<Batch>([loop = detail::Loop(*this)]() mutable { return loop.next(); });
}

std::optional<Batch> Loader::next() { return detail::Loop::of_next(*this).next(); }
std::size_t Loader::size() const { return impl_->size(); }
std::uint64_t Loader::epoch() const { return impl_->epoch(); }
void Loader::set_epoch(std::uint64_t epoch) { impl_->checked().set_epoch(epoch); }
void Loader::set_pipeline(const Pipeline& pipeline) { impl_->checked().set_pipeline(pipeline); }

void Loader::set_indices(const std::vector<std::size_t>& indices) {
  impl_->checked().select("set_indices", [&](BatchSpec& spec) {
    if (spec.table.made_for().empty()) return spec.order.select_indices(indices);
    spec.order.select_indices(spec.table.selection_of(indices));
  });
}

void Loader::set_batches(const std::vector<std::vector<std::size_t>>& batches,
                         std::optional<Tail> tail) {
  impl_->checked().select("set_batches", [&](BatchSpec& spec) {
    require(spec.table.made_for().empty(),
            "each_box, tiles, clip, token_windows and pack_tokens make samples that are not "
            "records, so batches of records cannot be given; choose the records with set_indices, "
            "or a subset");
    spec.order.select_batches(batches, tail);
  });
}

void Loader::reset_selection() {
  impl_->checked().select("reset_selection", [](BatchSpec& spec) { spec.order.reset_selection(); });
}

Checkpoint Loader::checkpoint() const { return impl_->checkpoint(); }
void Loader::restore(const Checkpoint& checkpoint) { impl_->checked().restore(checkpoint); }
const Dataset& Loader::dataset() const { return impl_->dataset(); }
int Loader::workers() const { return impl_->workers(); }
LoaderStats Loader::stats() const { return impl_->checked().stats(); }

namespace detail {

Loop::Loop(Loader& loader, std::shared_ptr<Impl> impl)
    : loader_(&loader.impl_->checked()), impl_(std::move(impl)) {}
Loop::Loop(Loader& loader) : Loop(loader, loader.impl_->checked().make_iterator()) {}
Loop Loop::of_next(Loader& loader) { return {loader, loader.impl_->checked().iterator_of_next()}; }

bool Loop::wait(std::chrono::milliseconds patience) {
  return loader_->checked().wait(impl_, deadline_after(patience));
}
std::shared_ptr<const Batch> Loop::due() { return loader_->checked().due(impl_); }
std::shared_ptr<const Batch> Loop::following() { return loader_->checked().following(impl_); }
bool Loop::accept(const Batch& batch) { return loader_->checked().accept(impl_, batch); }
std::shared_ptr<const Pipeline> Loop::pipeline() const { return loader_->pipeline(); }
std::optional<std::uint64_t> Loop::epoch_to_begin() const {
  return loader_->checked().epoch_to_begin(impl_);
}
bool Loop::begin(std::uint64_t epoch) { return loader_->checked().begin(impl_, epoch); }
bool Loop::ended() const { return loader_->checked().ended(impl_); }
std::uint64_t Loop::epoch_at_hand(Loader& loader) { return loader.impl_->epoch_at_hand(); }
Checkpoint Loop::checkpoint_at_hand(Loader& loader) { return loader.impl_->checkpoint_at_hand(); }

std::optional<Batch> Loop::next() {
  while (const std::shared_ptr<Batch> batch = loader_->checked().due(impl_)) {
    if (!loader_->accept(impl_, *batch)) continue;
    // Another thread that was shown this batch may still be reading it.
    if (batch.use_count() > 1) return *batch;
    return std::move(*batch);
  }
  return std::nullopt;
}

}  // namespace detail
}  // namespace stoker
