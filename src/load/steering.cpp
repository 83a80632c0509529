// What a loader's next batches will be: their place, their pipeline and their records.

#include <algorithm>

#include "load/loader_impl.h"

namespace stoker {
namespace {

LoaderOptions without_lists(LoaderOptions options) {
  options.order.indices = std::vector<std::size_t>();
  options.order.weights = std::vector<double>();
  return options;
}

}  // namespace

Loader::Impl::Impl(std::shared_ptr<const BatchSpec> spec, const LoaderOptions& options)
    : options_(without_lists(options)),
      path_(spec->dataset.path().string()),
      queue_(options, [this](const std::string& message) { give_warning(message); }),
      loops_(std::move(spec), options) {
  const std::uint64_t start = options.iterations ? options.iterations->start : 0;
  jump({loops_.spec()->order.after({}, start), start});
}

void Loader::Impl::jump(Place place, std::optional<Checkpoint> restored) {
  const Order::Impl& order = loops_.spec()->order;
  const bool lacks_selection =
      restored && place.cursor.position != 0 && !order.can_finish_epoch_of(*restored);
  if (!lacks_selection) place.cursor = order.after(place.cursor, 0);
  Pass& pass = loops_.jump(place);
  pass.restored = restored;
  pass.lacks_selection = lacks_selection;
  if (lacks_selection) {
    pass.line.reset();
  } else {
    line_of(pass, false);
  }
}

void Loader::Impl::catch_up() {
  const Pass& main = loops_.main();
  if (!loops_.main_is_unused() || main.spec == loops_.spec()) return;
  // The selection is for this epoch, so if a restored one has no batch left, its loop is empty.
  const std::uint64_t epoch = main.epoch;
  jump(main.next, main.restored);
  loops_.main().epoch = epoch;
}

void Loader::Impl::require_selection() {
  catch_up();
  const Pass& main = loops_.main();
  if (!main.lacks_selection) return;
  throw UsageError(cat(path_, ": the checkpoint is in the middle of epoch ", main.epoch,
                       ", which had other indices or batches than the loader has now; give "
                       "set_indices() or set_batches() those of that epoch, or go on with "
                       "set_epoch(",
                       main.epoch + 1, ")"));
}

void Loader::Impl::set_epoch(std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t batches = loops_.spec()->order.batches(0);
  const std::uint64_t last = options_.iterations ? (kMaxBatches - 1) / batches : kLastEpoch;
  if (epoch > last) throw UsageError(cat("set_epoch takes an epoch from 0 to ", last));
  const Pass& now = loops_.followed();
  const bool just_restored = now.restored && now.taken == 0 && now.epoch == epoch;
  if (just_restored) return;
  jump({{epoch, 0}, options_.iterations ? epoch * batches : now.next.iteration});
}

void Loader::Impl::restore(const Checkpoint& checkpoint) {
  const std::lock_guard lock(mutex_);
  auto spec = std::make_shared<BatchSpec>(*loops_.spec());
  if (spec->order.adopt(checkpoint, path_)) loops_.set_spec(std::move(spec));
  jump({{checkpoint.epoch(), checkpoint.position()}, checkpoint.iteration()}, checkpoint);
}

void Loader::Impl::set_pipeline(const Pipeline& pipeline) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const BatchSpec> old = loops_.spec();
  lock.unlock();
  const BatchSpec spec(*old, pipeline, options_);  // may warn

  lock.lock();
  const auto in_use = [](const auto& one) { return one.use_count() > 1; };
  const auto first_unused = std::partition(retired_.begin(), retired_.end(), in_use);
  const std::vector<std::shared_ptr<const Pipeline>> unused(first_unused, retired_.end());
  retired_.erase(first_unused, retired_.end());
  retired_.push_back(loops_.spec()->given_pipeline);

  const bool was_working = loops_.main().line != nullptr;
  loops_.set_all_but_order(spec);
  if (was_working) line_of(loops_.main(), false);
  lock.unlock();  // before `unused` goes
}

void Loader::Impl::select(const char* call, const std::function<void(BatchSpec&)>& change) {
  if (options_.iterations) {
    throw UsageError(cat(call,
                         " cannot be combined with iterations, whose one loop runs across epochs; "
                         "leave them out, and count the steps in a loop for each epoch"));
  }
  std::unique_lock lock(mutex_);
  auto spec = std::make_shared<BatchSpec>(*loops_.spec());
  change(*spec);
  const std::optional<std::string> warning = spec->order.selection_warning();
  loops_.set_spec(std::move(spec));
  catch_up();
  lock.unlock();
  if (warning) give_warning(path_ + ": " + *warning);
}

Checkpoint Loader::Impl::checkpoint() {
  std::unique_lock lock(mutex_);
  const Pass& pass = loops_.followed();
  if (pass.lacks_selection && pass.restored) return *pass.restored;
  const Checkpoint checkpoint =
      pass.spec->order.checkpoint(pass.counted.cursor, pass.counted.iteration);
  if (warned_of_two_loops_ || !loops_.in_doubt()) return checkpoint;
  warned_of_two_loops_ = true;
  const std::string message =
      cat(path_,
          ": an iterator was left open while later loops ran, and the checkpoint is that of "
          "the loop that has taken ",
          pass.taken, " batches in epoch ", pass.epoch,
          "; if that is not your training loop, delete the iterator or call set_epoch() first");
  lock.unlock();
  give_warning(message);
  return checkpoint;
}

std::size_t Loader::Impl::size() {
  const std::lock_guard lock(mutex_);
  const std::optional<Iterations>& run = options_.iterations;
  return run ? run->max - run->start : loops_.spec()->order.batches(0);
}

std::uint64_t Loader::Impl::epoch() {
  const std::lock_guard lock(mutex_);
  return loops_.followed().epoch;
}

std::uint64_t Loader::Impl::epoch_at_hand() {
  const std::lock_guard lock(mutex_);
  const Pass& pass = loops_.followed();
  return pass.open() ? pass.epoch : loops_.next_epoch();
}

std::optional<std::uint64_t> Loader::Impl::epoch_to_begin(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  if (!iterator || !loops_.would_begin(iterator)) return std::nullopt;
  return loops_.next_epoch();
}

std::shared_ptr<const Pipeline> Loader::Impl::pipeline() {
  const std::lock_guard lock(mutex_);
  return loops_.spec()->given_pipeline;
}

}  // namespace stoker
