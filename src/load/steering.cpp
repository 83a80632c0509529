// What a loader's next batches will be: their place, their pipeline and their records.

#include <algorithm>

#include "base/wording.h"
#include "load/loader_impl.h"

namespace stoker {

Loader::Impl::Impl(std::shared_ptr<const BatchSpec> spec, const LoaderOptions& options)
    : options_(options),
      dataset_(spec->dataset),
      queue_(options, [this](const std::string& message) { give_warning(message); }),
      loops_(std::move(spec), options) {
  const std::uint64_t start = options.iterations ? options.iterations->start : 0;
  jump({loops_.spec()->order.after({}, start), start});
}

void Loader::Impl::jump(RunPoint place, std::optional<Checkpoint> restored) {
  restored_ = restored;
  const Order::Impl& order = loops_.spec()->order;
  // With another batch size, the restored epoch may have no batch left.
  if (!restored || order.can_finish_epoch_of(*restored))
    place.cursor = order.after(place.cursor, 0);
  loops_.jump(place);
  if (lacks_selection()) {
    loops_.last().line.reset();
  } else {
    line_of(loops_.last(), false);
  }
}

bool Loader::Impl::lacks_selection() const {
  const Pass& last = loops_.last();
  const bool is_mid_epoch = !last.counts && last.start.cursor.position != 0;
  return awaits_selection_ ||
         (restored_ && is_mid_epoch && !loops_.spec()->order.can_finish_epoch_of(*restored_));
}

void Loader::Impl::require_selection() const {
  if (!lacks_selection()) return;
  const Cursor& cursor = loops_.last().start.cursor;
  if (cursor.position == 0) {
    throw UsageError(dataset_.path().string() +
                     ": the checkpoint's run had chosen its records with set_indices() or "
                     "set_batches(); make that call again, or call reset_selection() to train on "
                     "all of the loader's records");
  }
  throw UsageError(cat(dataset_.path().string(), ": the checkpoint is in the middle of epoch ",
                       cursor.epoch,
                       ", which had other indices or batches than the loader has now; give "
                       "set_indices() or set_batches() those of that epoch, or go on with "
                       "set_epoch(",
                       cursor.epoch + 1, ")"));
}

void Loader::Impl::set_epoch(std::uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t batches = loops_.spec()->order.batches(0);
  const std::uint64_t most = options_.iterations ? (kMaxBatches - 1) / batches : kLastEpoch;
  if (epoch > most) throw UsageError(cat("set_epoch takes an epoch from 0 to ", most));
  const Pass& last = loops_.last();
  if (restored_ && !last.counts && last.epoch == epoch) return jump(last.start, restored_);
  jump({{epoch, 0}, options_.iterations ? epoch * batches : last.start.iteration + last.taken});
}

void Loader::Impl::restore(const Checkpoint& checkpoint) {
  const std::lock_guard lock(mutex_);
  auto spec = std::make_shared<BatchSpec>(*loops_.spec());
  if (spec->order.adopt(checkpoint, dataset_.path().string())) loops_.set_spec(std::move(spec));
  awaits_selection_ = !has_selected_ && Order::Impl::has_selection(checkpoint);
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

  Pass& pass = loops_.at_hand();
  const bool was_working = pass.line != nullptr;
  loops_.set_all_but_order(spec);
  if (was_working) line_of(pass, false);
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
  has_selected_ = true;
  awaits_selection_ = false;
  if (!loops_.last().counts && !lacks_selection()) line_of(loops_.last(), false);
  lock.unlock();
  if (warning) give_warning(dataset_.path().string() + ": " + *warning);
}

Checkpoint Loader::Impl::checkpoint_of(const Pass& pass) const {
  if (restored_ && lacks_selection()) return *restored_;
  const RunPoint place = pass.point_after(pass.counted);
  return pass.spec->order.checkpoint(place.cursor, place.iteration);
}

Checkpoint Loader::Impl::checkpoint() {
  const std::lock_guard lock(mutex_);
  const std::vector<Pass*> open = loops_.open();
  if (open.size() < 2) return checkpoint_of(loops_.at_hand());
  throw UsageError(cat(dataset_.path().string(), ": two loops over the loader are open, after ",
                       open[0]->taken, " and ", open[1]->taken,
                       " batches, and a checkpoint can hold only one; ",
                       worded("destroy", "delete"),
                       " the iterator that is not the training loop's, call set_epoch() before "
                       "training, or give the other loop a loader of its own"));
}

Checkpoint Loader::Impl::checkpoint_at_hand() {
  const std::lock_guard lock(mutex_);
  return checkpoint_of(loops_.at_hand());
}

std::size_t Loader::Impl::size() {
  const std::lock_guard lock(mutex_);
  const std::optional<Iterations>& run = options_.iterations;
  return run ? run->max - run->start : loops_.spec()->order.batches(0);
}

std::uint64_t Loader::Impl::epoch() {
  const std::lock_guard lock(mutex_);
  return loops_.at_hand().epoch;
}

std::uint64_t Loader::Impl::epoch_at_hand() {
  const std::lock_guard lock(mutex_);
  const Pass& pass = loops_.at_hand();
  const bool is_running = !pass.ended && !pass.iterator.expired();
  return is_running ? pass.epoch : loops_.upcoming({}).epoch;
}

std::optional<std::uint64_t> Loader::Impl::epoch_to_begin(const Iterator& iterator) {
  const std::lock_guard lock(mutex_);
  if (!loops_.would_begin(iterator)) return std::nullopt;
  return loops_.upcoming(*iterator).epoch;
}

std::shared_ptr<const Pipeline> Loader::Impl::pipeline() {
  const std::lock_guard lock(mutex_);
  return loops_.spec()->given_pipeline;
}

}  // namespace stoker
