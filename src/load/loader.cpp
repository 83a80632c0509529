#include "stoker/loader.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/cpus.h"
#include "load/batch_queue.h"
#include "load/buffer_pool.h"

namespace stoker {

/// Where the caller stands in its epochs or iterations.
class Loader::Impl {
 public:
  Impl(Dataset dataset, Pipeline pipeline, LoaderOptions options, Allocator allocator)
      : dataset_(std::move(dataset)),
        pipeline_(std::move(pipeline)),
        options_(std::move(options)),
        allocator_(allocator
                       ? std::move(allocator)
                       : recycling_allocator(std::min<std::size_t>(queue_depth(options_), 64) + 2)),
        meter_(options_) {
    require(options_.device.type == Device::Type::Cpu,
            "stoker::Loader delivers to the CPU; for a GPU use stoker::make_loader()");
    start_workers(options_);
    warn_of_blocks(dataset_, options_);
    if (const auto& run = options_.iterations) {
      require(run->start <= run->max, "the start of the iterations is past their maximum");
      require(
          order().batches(0) > 0,
          "an epoch has no batch, so iterations cannot run; lower batch_size, or use another tail");
      iteration_ = run->start;
    }
    jump(order().after({}, iteration_));
  }

  bool in_own_process() const { return getpid() == process_; }
  /// For every call that needs the workers.
  Impl& checked() {
    require(in_own_process(),
            "a loader cannot be used after a fork, which leaves its threads behind; make one in "
            "the child");
    return *this;
  }

  void start_epoch() {
    if (started_ && !options_.iterations) jump({epoch_ + 1, 0});
    started_ = true;
    queue_->seek(cursor_, end());
  }

  void set_epoch(std::uint64_t epoch) {
    if (options_.iterations) iteration_ = epoch * order().batches(0);
    jump({epoch, 0});
  }

  bool ready(std::chrono::milliseconds patience) {
    if (!started_) start_epoch();
    return at_end() || queue_->wait(patience);
  }

  std::optional<Batch> next() {
    if (!started_) start_epoch();
    if (at_end()) return std::nullopt;
    BatchQueue::Result result = queue_->take();
    epoch_ = cursor_.epoch;
    cursor_ = order().after(cursor_);
    ++iteration_;
    if (result.error) std::rethrow_exception(result.error);
    for (const Skipped& skipped : result.skipped) note(skipped);
    if (result.starved && order().shuffled() && !order().by_blocks()) {
      warn(options_.on_warning, dataset_.path().string() +
                                    ": the loader is starved by random reads; if the data does not "
                                    "fit in memory, pack it with --shuffle and use block order");
    }
    return std::move(result.batch);
  }

  Checkpoint checkpoint() const { return order().checkpoint(cursor_, iteration_); }

  void restore(const Checkpoint& checkpoint) {
    start_workers(order().restored(checkpoint, options_, dataset_.path()));
    iteration_ = checkpoint.iteration();
    jump(order().after({checkpoint.epoch(), checkpoint.position()}, 0));
  }

  std::size_t size() const {
    return options_.iterations ? options_.iterations->max - options_.iterations->start
                               : order().batches(0);
  }
  std::uint64_t epoch() const { return epoch_; }
  int workers() const { return static_cast<int>(queue_->workers()); }
  LoaderStats stats() const {
    LoaderStats stats = queue_->stats();
    stats.skipped.assign(skipped_.begin(), skipped_.end());
    return stats;
  }

 private:
  const Order::Impl& order() const { return recipe_->order; }

  void start_workers(const LoaderOptions& options) {
    auto recipe = std::make_unique<Recipe>(dataset_, pipeline_, options, allocator_);
    queue_ = std::make_unique<BatchQueue>(*recipe, options, meter_);
    recipe_ = std::move(recipe);
  }

  void jump(const Cursor& cursor) {
    cursor_ = cursor;
    epoch_ = cursor.epoch;
    started_ = false;
    queue_->seek(cursor_, end());
  }

  /// Where the workers stop.
  Cursor end() const {
    if (const auto& run = options_.iterations) {
      return order().after(
          cursor_, std::min(run->max - std::min(iteration_, run->max), std::uint64_t{1} << 62));
    }
    return {std::max(options_.epochs.value_or(UINT64_MAX), started_ ? epoch_ + 1 : 0), 0};
  }

  bool at_end() const {
    if (options_.iterations) return iteration_ >= options_.iterations->max;
    return cursor_.epoch != epoch_ || order().batches(0) == 0;
  }

  void note(const Skipped& skipped) {
    if (skipped_.contains(skipped.index)) return;
    if (skipped_.size() >= options_.max_skipped) {
      throw DataError(
          cat(skipped.message, " (", skipped_.size(),
              " records were already skipped, which is max_skipped; run stoker verify)"));
    }
    skipped_.insert(skipped.index);
    warn(options_.on_warning, "skipped " + skipped.message);
  }

  const pid_t process_ = getpid();
  const Dataset dataset_;
  const Pipeline pipeline_;
  const LoaderOptions options_;
  const Allocator allocator_;
  Meter meter_;
  std::unique_ptr<Recipe> recipe_;
  std::unique_ptr<BatchQueue> queue_;

  /// The next batch to deliver.
  Cursor cursor_;
  std::uint64_t iteration_ = 0;
  std::uint64_t epoch_ = 0;
  bool started_ = false;
  std::set<std::size_t> skipped_;
};

int default_workers() { return std::max(usable_cpus() / local_ranks(), 1); }

Loader::Loader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options,
               Allocator allocator)
    : impl_(std::make_unique<Impl>(std::move(dataset), std::move(pipeline), options,
                                   std::move(allocator))) {}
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

BatchIterator<Loader, Batch> Loader::begin() {
  start_epoch();
  return BatchIterator<Loader, Batch>(*this);
}

void Loader::start_epoch() { impl_->checked().start_epoch(); }
std::optional<Batch> Loader::next() { return impl_->checked().next(); }
bool Loader::ready(std::chrono::milliseconds patience) { return impl_->checked().ready(patience); }
std::size_t Loader::size() const { return impl_->size(); }
std::uint64_t Loader::epoch() const { return impl_->epoch(); }
void Loader::set_epoch(std::uint64_t epoch) { impl_->checked().set_epoch(epoch); }
Checkpoint Loader::checkpoint() const { return impl_->checkpoint(); }
void Loader::restore(const Checkpoint& checkpoint) { impl_->checked().restore(checkpoint); }
int Loader::workers() const { return impl_->workers(); }
LoaderStats Loader::stats() const { return impl_->checked().stats(); }

}  // namespace stoker
