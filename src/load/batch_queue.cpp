#include "load/batch_queue.h"

#include <pthread.h>

#include <algorithm>

namespace stoker {
namespace {

/// A worker takes as many samples at a time as last about this long: one photo, which keeps
/// all workers on the oldest batch, or many tiny records, which keeps them off the lock.
constexpr std::chrono::microseconds kChunkTime{600};

std::size_t worker_count(const LoaderOptions& options) {
  const int workers = options.workers ? *options.workers : default_workers();
  if (workers < 0 || workers > 4096) throw UsageError("workers must be from 0 to 4096");
  return static_cast<std::size_t>(workers);
}

}  // namespace

std::size_t queue_depth(const LoaderOptions& options) {
  const std::size_t workers = worker_count(options);
  if (options.prefetch == 0U) throw UsageError("prefetch must be at least 1");
  if (workers == 0) return 1;
  return options.prefetch.value_or(std::max<std::size_t>(
      3, divide_up(4 * workers, std::max<std::size_t>(options.batch_size, 1))));
}

BatchQueue::BatchQueue(const Recipe& recipe, const LoaderOptions& options, Meter& meter)
    : recipe_(recipe),
      workers_(worker_count(options)),
      adapts_(!options.workers),
      depth_(queue_depth(options)),
      read_ahead_(recipe.dataset, recipe.order, options.read_ahead_bytes),
      meter_(meter),
      allowed_(workers_) {
  if (workers_ == 0) own_worker_ = std::make_unique<Worker>();
  try {
    for (std::size_t i = 1; i <= workers_; ++i) threads_.emplace_back([this, i] { work(i); });
  } catch (...) {
    stop();
    throw;
  }
}

void BatchQueue::seek(const Cursor& cursor, const Cursor& end) {
  const std::lock_guard lock(mutex_);
  while (!queue_.empty() && queue_.front()->cursor != cursor) {
    queue_.pop_front();  // a worker that is still in it keeps it alive
  }
  if (queue_.empty() && std::exchange(next_, cursor) != cursor) read_ahead_.reset();
  end_ = end;
  schedule();
}

void BatchQueue::schedule() {
  while (queue_.size() < depth_ && next_ < end_ && recipe_.order.batches(0) > 0) {
    auto job = spare_ ? std::exchange(spare_, nullptr) : std::make_shared<Job>(recipe_);
    job->cursor = next_;
    job->size = recipe_.order.batch_size(next_);
    job->claimed = job->done = 0;
    job->started = job->ready = false;
    job->builder.begin(next_.epoch, job->size);
    queue_.push_back(job);
    next_ = recipe_.order.after(next_);
    work_waiting_.notify_one();
  }
}

void BatchQueue::note_demand() {
  const auto ready =
      static_cast<std::size_t>(std::ranges::count_if(queue_, [](auto& job) { return job->ready; }));
  meter_.asked(ready);
  if (!adapts_) return;
  // With nothing in reserve, all work. Spare threads are retired one batch at a time.
  allowed_ = ready < std::min<std::size_t>(depth_, 2)
                 ? workers_
                 : std::max(meter_.workers_needed(workers_), allowed_ - 1);
  work_waiting_.notify_one();
}

bool BatchQueue::wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  const auto ready = [&] { return queue_.front()->ready; };
  if (patience.count() <= 0 || workers_ == 0) return ready();
  note_demand();
  return batch_ready_.wait_until(lock, std::chrono::system_clock::now() + patience, ready);
}

BatchQueue::Result BatchQueue::take() {
  std::unique_lock lock(mutex_);
  note_demand();
  const std::shared_ptr<Job> job = queue_.front();
  while (workers_ == 0 && !job->ready) run_chunk(*job, *own_worker_, lock);
  batch_ready_.wait(lock, [&] { return job->ready; });

  Result result = std::exchange(job->result, {});
  meter_.delivered(result.batch.size());
  result.starved = meter_.newly_starved_by_reads();
  queue_.pop_front();
  spare_ = job;
  schedule();
  return result;
}

LoaderStats BatchQueue::stats() const {
  const std::lock_guard lock(mutex_);
  LoaderStats stats = meter_.stats();
  stats.active_workers = static_cast<int>(allowed_);
  return stats;
}

void BatchQueue::work(std::size_t number) {
  pthread_setname_np(pthread_self(), "stoker-worker");
  const auto worker = std::make_unique<Worker>();
  worker->number = number;
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    const auto open = std::ranges::find_if(queue_, [](auto& job) { return job->open(); });
    if (open == queue_.end() || running_ >= allowed_) {
      work_waiting_.wait(lock);
      continue;
    }
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the queue may drop it
    const std::shared_ptr<Job> job = *open;
    ++running_;
    run_chunk(*job, *worker, lock);
    --running_;
  }
}

/// Claims the job's next samples and makes them without the lock. The last to return finishes it.
void BatchQueue::run_chunk(Job& job, Worker& worker, std::unique_lock<std::mutex>& lock) {
  const std::size_t begin = job.claimed;
  const std::size_t end = job.claimed = std::min(begin + worker.chunk, job.size);
  job.started = true;
  // Each worker wakes the next, so that only as many wake as find work.
  if (queue_.back()->open() && running_ < allowed_) work_waiting_.notify_one();
  const Cursor last = end_;
  Effort& effort = worker.workspace.effort;
  std::size_t slot = begin;
  const auto unlocked = [&](const char* name, const auto& step) {
    std::exception_ptr error;
    lock.unlock();
    const auto start = Clock::now();
    try {
      step(start);
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    meter_.worked(worker.number, name, start, std::exchange(effort, {}));
    if (error && (!job.result.error || slot < job.error_slot)) {
      job.result.error = error;
      job.error_slot = slot;
    }
  };
  unlocked("samples", [&](Clock::time_point start) {
    if (begin == end) return;
    read_ahead_.advance({job.cursor, begin}, end - begin, last);
    effort.read += Clock::now() - start;
    for (; slot < end; ++slot) {
      const std::uint64_t position = recipe_.order.position(job.cursor, slot);
      job.builder.add(slot, recipe_.order.index(job.cursor.epoch, position), position,
                      worker.workspace);
    }
    const double fits =
        kChunkTime / Duration(Clock::now() - start) * static_cast<double>(end - begin);
    worker.chunk = static_cast<std::size_t>(std::clamp(fits, 1.0, 256.0));
  });
  job.done += end - begin;
  if (job.done < job.size) return;
  if (!job.result.error) {
    unlocked("collate", [&](Clock::time_point start) {
      job.result.batch = job.builder.finish(worker.workspace);
      job.result.skipped = job.builder.skipped();
      effort.copy = Clock::now() - start;
    });
  }
  job.ready = true;
  batch_ready_.notify_one();
}

void BatchQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_waiting_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace stoker
