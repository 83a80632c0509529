#include "stoker/loader.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "base/cpus.h"
#include "load/batch_builder.h"
#include "load/buffer_pool.h"
#include "load/read_ahead.h"

namespace stoker {
namespace {

/// A worker takes as many samples at a time as last about this long: one photo, which keeps
/// all workers on the oldest batch, or many tiny records, which keeps them off the lock.
constexpr std::chrono::microseconds kChunkTime{600};

struct Worker {
  Workspace workspace;
  std::size_t chunk = 1;
};

/// One batch on its way. The loader's mutex guards all but the builder.
struct Job {
  explicit Job(const Recipe& recipe) : builder(recipe) {}

  BatchBuilder builder;
  std::uint64_t epoch = 0;
  std::uint64_t first_position = 0;
  std::size_t size = 0;
  std::size_t claimed = 0;
  std::size_t done = 0;
  bool ready = false;
  std::optional<Batch> batch;
  /// That of the first sample to fail, so that it too is the same for any number of workers.
  std::exception_ptr error;
  std::size_t error_slot = 0;
};

std::size_t worker_count(const LoaderOptions& options) {
  const int workers = options.workers ? *options.workers : default_workers();
  if (workers < 0 || workers > 4096) throw UsageError("workers must be from 0 to 4096");
  return static_cast<std::size_t>(workers);
}

std::size_t queue_depth(const LoaderOptions& options, std::size_t workers) {
  if (options.prefetch == 0U) throw UsageError("prefetch must be at least 1");
  if (workers == 0) return 1;
  return options.prefetch.value_or(
      std::max<std::size_t>(3, divide_up(4 * workers, options.batch_size)));
}

}  // namespace

class Loader::Impl {
 public:
  Impl(Dataset dataset, Pipeline pipeline, const LoaderOptions& options, Allocator allocator)
      : order_(dataset.size(), options),
        batch_size_(options.batch_size),
        workers_(worker_count(options)),
        depth_(queue_depth(options, workers_)),
        end_epoch_(options.epochs.value_or(UINT64_MAX)),
        read_ahead_(dataset, order_, options.read_ahead_bytes),
        recipe_(std::move(dataset), std::move(pipeline),
                {options.seed, 0, options.dtype, options.layout, options.keep_records},
                allocator ? std::move(allocator)
                          : recycling_allocator(std::min<std::size_t>(depth_, 64) + 2)) {
    if (options.device.type != Device::Type::Cpu) {
      throw UsageError("stoker::Loader delivers to the CPU; for a GPU use stoker::make_loader()");
    }
    schedule();
    try {
      for (std::size_t i = 0; i < workers_; ++i) threads_.emplace_back([this] { work(); });
    } catch (...) {
      stop();
      throw;
    }
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { stop(); }

  void start_epoch() {
    if (started_) set_epoch(epoch_ + 1);
    const std::lock_guard lock(mutex_);
    started_ = true;
    end_epoch_ = std::max(end_epoch_, epoch_ + 1);
    schedule();
  }

  void set_epoch(std::uint64_t epoch) {
    const std::lock_guard lock(mutex_);
    while (!queue_.empty() &&
           !(queue_.front()->epoch == epoch && queue_.front()->first_position == 0)) {
      queue_.pop_front();  // a worker that is still in it keeps it alive
    }
    if (queue_.empty()) {
      next_epoch_ = epoch;
      next_position_ = 0;
      read_ahead_.reset();
    }
    epoch_ = epoch;
    started_ = false;
    delivered_ = 0;
    schedule();
  }

  std::optional<Batch> next() {
    if (!started_) start_epoch();
    if (delivered_ == size()) return std::nullopt;
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Job> job = queue_.front();
    if (workers_ == 0 && !own_worker_) own_worker_ = std::make_unique<Worker>();
    while (workers_ == 0 && !job->ready) run_chunk(*job, *own_worker_, lock);
    batch_ready_.wait(lock, [&] { return job->ready; });

    const std::exception_ptr error = std::exchange(job->error, nullptr);
    std::optional<Batch> batch = std::exchange(job->batch, std::nullopt);
    queue_.pop_front();
    ++delivered_;
    spare_ = job;
    schedule();
    if (error) std::rethrow_exception(error);
    return batch;
  }

  bool ready() const {
    const std::lock_guard lock(mutex_);
    return delivered_ < size() && !queue_.empty() && queue_.front()->ready;
  }
  std::size_t size() const { return order_.batches(); }
  std::uint64_t epoch() const { return epoch_; }
  int workers() const { return static_cast<int>(workers_); }

 private:
  /// Fills the queue. Needs the lock.
  void schedule() {
    while (queue_.size() < depth_ && next_epoch_ < end_epoch_ && size() > 0) {
      auto job = spare_ ? std::exchange(spare_, nullptr) : std::make_shared<Job>(recipe_);
      job->epoch = next_epoch_;
      job->first_position = next_position_;
      job->size = std::min<std::uint64_t>(batch_size_, order_.length() - next_position_);
      job->claimed = job->done = 0;
      job->ready = false;
      job->builder.begin(job->epoch, job->size);
      queue_.push_back(job);
      next_position_ = (next_position_ + job->size) % order_.length();
      if (next_position_ == 0) ++next_epoch_;
      work_waiting_.notify_one();
    }
  }

  void work() {
    pthread_setname_np(pthread_self(), "stoker-worker");
    const auto worker = std::make_unique<Worker>();
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const auto open =
          std::ranges::find_if(queue_, [](auto& job) { return job->claimed < job->size; });
      if (open == queue_.end()) {
        work_waiting_.wait(lock);
      } else {
        // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the queue may drop it
        const std::shared_ptr<Job> job = *open;
        run_chunk(*job, *worker, lock);
      }
    }
  }

  /// Claims the job's next samples and makes them without the lock. The last to return finishes it.
  void run_chunk(Job& job, Worker& worker, std::unique_lock<std::mutex>& lock) {
    const std::size_t begin = job.claimed;
    const std::size_t end = job.claimed = std::min(begin + worker.chunk, job.size);
    // Each worker wakes the next, so that only as many wake as find work.
    if (queue_.back()->claimed < queue_.back()->size) work_waiting_.notify_one();
    const std::uint64_t end_epoch = end_epoch_;
    std::size_t slot = begin;
    const auto unlocked = [&](const auto& step) {
      std::exception_ptr error;
      lock.unlock();
      try {
        step();
      } catch (...) {
        error = std::current_exception();
      }
      lock.lock();
      if (error && (!job.error || slot < job.error_slot)) {
        job.error = error;
        job.error_slot = slot;
      }
    };
    unlocked([&] {
      const auto start = std::chrono::steady_clock::now();
      read_ahead_.advance(job.epoch, job.first_position + begin, end - begin, end_epoch);
      for (; slot < end; ++slot) {
        const std::uint64_t position = job.first_position + slot;
        job.builder.add(slot, order_.index(job.epoch, position), position, worker.workspace);
      }
      const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
      const double fits = kChunkTime / took * static_cast<double>(end - begin);
      worker.chunk = static_cast<std::size_t>(std::clamp(fits, 1.0, 256.0));
    });
    job.done += end - begin;
    if (job.done < job.size) return;
    if (!job.error) unlocked([&] { job.batch = job.builder.finish(worker.workspace); });
    job.ready = true;
    batch_ready_.notify_one();
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    work_waiting_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  const Order order_;
  const std::size_t batch_size_;
  const std::size_t workers_;
  const std::size_t depth_;
  /// Nothing is scheduled from this epoch on. Guarded by the mutex.
  std::uint64_t end_epoch_;
  ReadAhead read_ahead_;
  const Recipe recipe_;

  // The caller's alone.
  std::uint64_t epoch_ = 0;
  bool started_ = false;
  std::size_t delivered_ = 0;
  std::unique_ptr<Worker> own_worker_;
  std::vector<std::thread> threads_;

  mutable std::mutex mutex_;
  std::condition_variable work_waiting_;
  std::condition_variable batch_ready_;
  /// In the order of delivery.
  std::deque<std::shared_ptr<Job>> queue_;
  std::shared_ptr<Job> spare_;
  std::uint64_t next_epoch_ = 0;
  std::uint64_t next_position_ = 0;
  bool stopping_ = false;
};

int default_workers() { return std::max(usable_cpus() / local_ranks(), 1); }

Loader::Loader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options,
               Allocator allocator)
    : impl_(std::make_unique<Impl>(std::move(dataset), std::move(pipeline), options,
                                   std::move(allocator))) {}
Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

BatchIterator<Loader, Batch> Loader::begin() {
  start_epoch();
  return BatchIterator<Loader, Batch>(*this);
}

void Loader::start_epoch() { impl_->start_epoch(); }
std::optional<Batch> Loader::next() { return impl_->next(); }
bool Loader::ready() const { return impl_->ready(); }
std::size_t Loader::size() const { return impl_->size(); }
std::uint64_t Loader::epoch() const { return impl_->epoch(); }
void Loader::set_epoch(std::uint64_t epoch) { impl_->set_epoch(epoch); }
int Loader::workers() const { return impl_->workers(); }

}  // namespace stoker
