// A Loader joins the callers' loops (load/loops.h) to the workers (load/batch_queue.h). Its mutex
// is never held while it waits or calls the user's code, so a warning handler, a custom step or a
// signal handler in Python may use the loader.

#include "stoker/loader.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "batch/buffer_pool.h"
#include "io/cpus.h"
#include "load/loops.h"
#include "stoker/detail/outputs.h"

namespace stoker {
namespace {

std::shared_ptr<const BatchSpec> make_spec(Dataset dataset, const Pipeline& pipeline,
                                           const LoaderOptions& options, Allocator allocator) {
  require(options.device.type == Device::Type::Cpu,
          "stoker::Loader delivers to the CPU; for a GPU use stoker::make_loader()");
  if (!options.trace.empty()) detail::check_output(options.trace, {dataset.path()});
  if (!allocator)
    allocator = recycling_allocator(std::min<std::size_t>(queue_depth(options), 64) + 2);
  auto spec = std::make_shared<BatchSpec>(std::move(dataset), pipeline, options, allocator);
  warn_of_blocks(spec->dataset, options);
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

class Loader::Impl {
 public:
  using Iterator = Loops::Iterator;

  Impl(std::shared_ptr<const BatchSpec> spec, const LoaderOptions& options)
      : iterations_(options.iterations),
        max_skipped_(options.max_skipped),
        on_warning_(options.on_warning),
        path_(spec->dataset.path().string()),
        queue_(options),
        spec_(std::move(spec)),
        loops_(options) {
    const std::uint64_t start = iterations_ ? iterations_->start : 0;
    jump({spec_->order.after({}, start), start});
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
    const std::lock_guard lock(mutex_);
    line_of(loops_.start_by_hand(), true);
  }

  void set_epoch(std::uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    const std::uint64_t batches = spec_->order.batches(0);
    const std::uint64_t last = iterations_ ? (kMaxBatches - 1) / batches : kLastEpoch;
    if (epoch > last) throw UsageError(cat("set_epoch takes an epoch from 0 to ", last));
    const Pass& now = loops_.followed();
    const bool just_restored = now.restored && now.taken == 0 && now.epoch == epoch;
    if (just_restored) return;
    jump({{epoch, 0}, iterations_ ? epoch * batches : now.next.iteration});
  }

  void restore(const Checkpoint& checkpoint) {
    const std::lock_guard lock(mutex_);
    auto spec = std::make_shared<BatchSpec>(*spec_);
    if (spec->order.adopt(checkpoint, path_)) spec_ = std::move(spec);
    const Cursor cursor = spec_->order.after({checkpoint.epoch(), checkpoint.position()}, 0);
    jump({cursor, checkpoint.iteration()}).restored = true;
  }

  Checkpoint checkpoint() {
    std::unique_lock lock(mutex_);
    const Pass& pass = loops_.followed();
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

  bool ready(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    Pass& pass = *loops_.pass_of(nullptr);
    if (loops_.is_over(pass, pass.next)) return true;
    const auto line = line_of(pass, true);
    lock.unlock();
    if (patience.count() > 0) queue_.demand(*line);
    return queue_.wait(*line, deadline_after(patience));
  }

  bool wait(const Iterator& iterator, std::optional<Clock::time_point> deadline) {
    std::unique_lock lock(mutex_);
    Pass& pass = loops_.ask(iterator);
    if (pass.ended) return true;
    const auto line = line_of(pass, true);
    lock.unlock();
    queue_.demand(*line);
    return queue_.wait(*line, deadline);
  }

  std::shared_ptr<Batch> due(const Iterator& iterator) {
    for (;;) {
      wait(iterator, std::nullopt);
      std::unique_lock lock(mutex_);
      Pass& pass = *loops_.pass_of(iterator);
      if (pass.ended) return nullptr;
      const auto result = look(pass, 0);
      if (!result) continue;  // another thread has taken it, or has moved the loader
      if (const auto warning = next_warning(*result, pass)) {
        lock.unlock();
        give_warning(*warning);
        continue;
      }
      if (!result->error) return {result, &result->batch};
      take(pass, false);
      std::rethrow_exception(result->error);
    }
  }

  std::shared_ptr<const Batch> following(const Iterator& iterator) {
    const std::lock_guard lock(mutex_);
    const Pass* pass = loops_.pass_of(iterator);
    if (pass == nullptr) return nullptr;
    const Place place{pass->spec->order.after(pass->next.cursor), pass->next.iteration + 1};
    const auto result = loops_.is_over(*pass, place) ? nullptr : look(*pass, 1);
    if (!result || result->error) return nullptr;
    return {result, &result->batch};
  }

  bool accept(const Iterator& iterator, const Batch& batch) {
    const std::lock_guard lock(mutex_);
    Pass* pass = loops_.pass_of(iterator);
    const auto result = pass == nullptr ? nullptr : look(*pass, 0);
    if (!result || &result->batch != &batch) return false;
    take(*pass, true);
    return true;
  }

  std::size_t size() {
    const std::lock_guard lock(mutex_);
    return iterations_ ? iterations_->max - iterations_->start : spec_->order.batches(0);
  }
  std::uint64_t epoch() {
    const std::lock_guard lock(mutex_);
    return loops_.followed().epoch;
  }
  int workers() const { return static_cast<int>(queue_.workers()); }
  LoaderStats stats() {
    const std::lock_guard lock(mutex_);
    LoaderStats stats = queue_.stats();
    stats.skipped.assign(skipped_.begin(), skipped_.end());
    return stats;
  }

 private:
  void give_warning(const std::string& message) {
    const std::lock_guard one_at_a_time(warning_mutex_);
    warn(on_warning_, message);
  }

  // The rest need the lock.

  Pass& jump(const Place& place) {
    Pass& pass = loops_.jump(spec_, place);
    line_of(pass, false);
    return pass;
  }

  /// The pass's line, which it sets to work on the pass's next batches.
  std::shared_ptr<BatchQueue::Line> line_of(Pass& pass, bool wanted) {
    if (!pass.line) pass.line = queue_.add_line(pass.spec);
    queue_.seek(*pass.line, pass.next.cursor, loops_.end_of_work(pass, wanted));
    return pass.line;
  }

  std::shared_ptr<BatchQueue::Result> look(const Pass& pass, std::size_t number) const {
    if (!pass.line || loops_.is_over(pass, pass.next)) return nullptr;
    return queue_.look(*pass.line, number);
  }

  void take(Pass& pass, bool delivered) {
    queue_.pop(*pass.line);
    Loops::take(pass, delivered);
  }

  /// A warning about this batch that was not given yet. Too many skipped records fail the batch.
  std::optional<std::string> next_warning(BatchQueue::Result& result, const Pass& pass) {
    if (result.error) return std::nullopt;
    for (const Skipped& skipped : result.skipped) {
      if (skipped_.contains(skipped.index)) continue;
      if (skipped_.size() < max_skipped_) {
        skipped_.insert(skipped.index);
        return "skipped " + skipped.message;
      }
      result.error = std::make_exception_ptr(DataError(
          cat(skipped.message, " (", skipped_.size(),
              " records were already skipped, which is max_skipped; run stoker verify)")));
      return std::nullopt;
    }
    const Order::Impl& order = pass.spec->order;
    if (!order.shuffled() || order.by_blocks() || !queue_.newly_starved_by_reads())
      return std::nullopt;
    return path_ +
           ": the loader is starved by random reads; if the data does not fit in memory, pack it "
           "with --shuffle and use block order";
  }

  const pid_t process_ = getpid();
  const std::optional<Iterations> iterations_;
  const std::size_t max_skipped_;
  const WarningHandler on_warning_;
  const std::string path_;
  std::recursive_mutex warning_mutex_;
  BatchQueue queue_;

  std::mutex mutex_;
  /// That of the loops to come.
  std::shared_ptr<const BatchSpec> spec_;
  Loops loops_;
  std::set<std::size_t> skipped_;
  bool warned_of_two_loops_ = false;
};

int default_workers() { return cpus_of_this_rank(); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the signature is released
Loader::Loader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options,
               Allocator allocator)
    : impl_(std::make_unique<Impl>(
          make_spec(std::move(dataset), pipeline, options, std::move(allocator)), options)) {}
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
  return BatchIterator<Loader, Batch>(
      [loop = detail::Loop(*this)]() mutable { return loop.next(); });
}

void Loader::start_epoch() { impl_->checked().start_epoch(); }
std::optional<Batch> Loader::next() { return detail::Loop::of_next(*this).next(); }
bool Loader::ready(std::chrono::milliseconds patience) { return impl_->checked().ready(patience); }
std::size_t Loader::size() const { return impl_->size(); }
std::uint64_t Loader::epoch() const { return impl_->epoch(); }
void Loader::set_epoch(std::uint64_t epoch) { impl_->checked().set_epoch(epoch); }
Checkpoint Loader::checkpoint() const { return impl_->checkpoint(); }
void Loader::restore(const Checkpoint& checkpoint) { impl_->checked().restore(checkpoint); }
int Loader::workers() const { return impl_->workers(); }
LoaderStats Loader::stats() const { return impl_->checked().stats(); }

namespace detail {

Loop::Loop(Loader& loader, std::shared_ptr<Impl> impl)
    : loader_(&loader.impl_->checked()), impl_(std::move(impl)) {}
Loop::Loop(Loader& loader) : Loop(loader, std::make_shared<Impl>()) {}
Loop Loop::of_next(Loader& loader) { return {loader, nullptr}; }

bool Loop::wait(std::chrono::milliseconds patience) {
  return loader_->checked().wait(impl_, deadline_after(patience));
}
std::shared_ptr<const Batch> Loop::due() { return loader_->checked().due(impl_); }
std::shared_ptr<const Batch> Loop::following() { return loader_->checked().following(impl_); }
bool Loop::accept(const Batch& batch) { return loader_->checked().accept(impl_, batch); }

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
