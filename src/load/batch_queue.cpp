#include "load/batch_queue.h"

#include <algorithm>

#include "host/cpus.h"

namespace stoker {
namespace {

/// A worker takes as many samples at a time as last about this long: one photo, which keeps
/// all workers on the oldest batch, or many tiny records, which keeps them off the lock.
constexpr std::chrono::microseconds kChunkTime{600};
/// By default a line holds at least so many batches, and more only while they fit in these bytes.
constexpr std::size_t kUsualDepth = 3;
constexpr std::size_t kMostQueueBytes = std::size_t{512} << 20;

std::size_t worker_count(const LoaderOptions& options) {
  const int workers =
      options.workers ? *options.workers : cpus_of_this_rank(options.ranks.world_size);
  if (workers < 0 || workers > 4096) throw UsageError("workers must be from 0 to 4096");
  return static_cast<std::size_t>(workers);
}

std::optional<std::size_t> prefetch_of(const LoaderOptions& options) {
  if (options.prefetch == 0U) throw UsageError("prefetch must be at least 1");
  return options.prefetch;
}

std::size_t depth_for(std::size_t workers, std::optional<std::size_t> prefetch,
                      std::size_t batch_size) {
  if (workers == 0) return 1;
  return prefetch.value_or(
      std::max(kUsualDepth, divide_up(4 * workers, std::max<std::size_t>(batch_size, 1))));
}

std::size_t bytes_in(const Batch& batch) {
  const auto bytes = [](const Tensor& one) {
    return one.data ? one.size() * size_of(one.dtype) : 0;
  };
  std::size_t sum = batch.views.empty() ? bytes(batch.images) : 0;
  for (const Tensor& view : batch.views) sum += bytes(view);
  for (const auto& field : batch.fields) sum += bytes(field.second);
  return std::max<std::size_t>(sum, 1);
}

}  // namespace

std::size_t queue_depth(const LoaderOptions& options) {
  return depth_for(worker_count(options), prefetch_of(options), options.batch_size);
}

struct BatchQueue::Worker {
  /// Workers count from 1; 0 is the caller.
  std::size_t number = 0;
  std::size_t chunk = 1;
  /// Those of the samples that it has claimed.
  std::vector<std::size_t> indices{};
  SampleMaker maker{};
  Rehearsal rehearsal{};
  /// Only the caller has one here, since LoaderThreads has the workers'.
  std::unique_ptr<ReadWatch> watch{};
};

/// One batch on its way. The mutex guards all but the batch and the read-ahead.
struct BatchQueue::Job {
  explicit Job(std::shared_ptr<const BatchSpec> spec) : spec(std::move(spec)), batch(*this->spec) {}

  bool open() const { return claimed < size || !started; }

  std::shared_ptr<const BatchSpec> spec;
  std::shared_ptr<ReadAhead> read_ahead;
  BatchAssembler batch;
  Cursor cursor;
  /// Where its line stops.
  Cursor end;
  /// Whether the present round is that of the rows, and how far it is.
  bool in_rows = false;
  std::size_t size = 0;
  std::size_t claimed = 0;
  std::size_t done = 0;
  bool started = false;
  bool ready = false;
  std::shared_ptr<Result> result;
  std::size_t error_slot = 0;
};

struct BatchQueue::Line {
  std::shared_ptr<const BatchSpec> spec;
  std::shared_ptr<ReadAhead> read_ahead;
  /// The jobs that would keep all workers busy.
  std::size_t depth;
  /// In the order of delivery.
  std::deque<std::shared_ptr<Job>> jobs{};
  std::shared_ptr<Job> spare{};
  Cursor next{};
  Cursor end{};
};

BatchQueue::BatchQueue(const LoaderOptions& options, WarningHandler on_stall)
    : workers_(worker_count(options)),
      adapts_(!options.workers),
      prefetch_(prefetch_of(options)),
      read_ahead_bytes_(options.read_ahead_bytes),
      read_timeout_(options.read_timeout),
      on_stall_(std::move(on_stall)),
      meter_(options),
      allowed_(workers_),
      threads_(read_timeout_) {
  try {
    for (std::size_t i = 1; i <= workers_; ++i)
      threads_.start("stoker-worker", [this, i] { work(i); });
  } catch (...) {
    stop();
    throw;
  }
}

std::shared_ptr<BatchQueue::Line> BatchQueue::add_line(std::shared_ptr<const BatchSpec> spec) {
  auto read_ahead = std::make_shared<ReadAhead>(spec, read_ahead_bytes_);
  const std::size_t depth = depth_for(workers_, prefetch_, spec->order.usual_batch_size());
  auto line = std::make_shared<Line>(Line{std::move(spec), std::move(read_ahead), depth});
  const std::lock_guard lock(mutex_);
  std::erase_if(lines_, [](const std::weak_ptr<Line>& old) { return old.expired(); });
  lines_.insert(lines_.begin(), line);
  return line;
}

void BatchQueue::seek(Line& line, const Cursor& cursor, const Cursor& end) {
  const std::lock_guard lock(mutex_);
  while (!line.jobs.empty() && line.jobs.front()->cursor != cursor) {
    line.jobs.pop_front();  // a worker that is still in it keeps it alive
    line_changed_.notify_all();
  }
  if (line.jobs.empty() && line.next != cursor) {
    line.next = cursor;
    line.read_ahead = std::make_shared<ReadAhead>(line.spec, read_ahead_bytes_);
  }
  line.end = end;
  schedule(line);
}

std::size_t BatchQueue::depth_of(const Line& line) const {
  if (prefetch_) return line.depth;
  const std::size_t fit = batch_bytes_ == 0 ? 0 : kMostQueueBytes / batch_bytes_;
  return std::min(line.depth, std::max(kUsualDepth, fit));
}

void BatchQueue::schedule(Line& line) {
  const Order::Impl& order = line.spec->order;
  while (line.jobs.size() < depth_of(line) && line.next < line.end && order.batches(0) > 0) {
    std::shared_ptr<Job> job = std::exchange(line.spare, nullptr);
    if (!job) job = std::make_shared<Job>(line.spec);
    job->read_ahead = line.read_ahead;
    job->cursor = line.next;
    job->end = line.end;
    job->size = order.batch_size(line.next);
    job->claimed = job->done = 0;
    job->in_rows = job->started = job->ready = false;
    job->result = std::make_shared<Result>();
    job->batch.begin(line.next, job->size);
    line.jobs.push_back(job);
    line.next = order.after(line.next);
    work_waiting_.notify_one();
  }
}

void BatchQueue::demand(const Line& line) {
  const std::lock_guard lock(mutex_);
  const auto place = std::ranges::find(
      lines_, &line, [](const std::weak_ptr<Line>& one) { return one.lock().get(); });
  std::rotate(lines_.begin(), place, place + 1);

  const auto ready = static_cast<std::size_t>(
      std::ranges::count_if(line.jobs, [](auto& job) { return job->ready; }));
  if (!meter_.asked(ready) || !adapts_) return;
  // With nothing in reserve, all work. Spare threads are retired one batch at a time.
  allowed_ = ready < std::min<std::size_t>(line.depth, 2)
                 ? workers_
                 : std::max(meter_.workers_needed(workers_), allowed_ - 1);
  work_waiting_.notify_one();
}

bool BatchQueue::wait(const Line& line, std::optional<Clock::time_point> deadline) {
  std::unique_lock lock(mutex_);
  while (!line.jobs.empty() && !line.jobs.front()->ready) {
    if (deadline && Clock::now() >= *deadline) return false;
    if (workers_ == 0 && line.jobs.front()->open()) {
      const std::shared_ptr<Job> job = line.jobs.front();
      run_on_caller(*job, lock);
    } else if (deadline) {
      line_changed_.wait_until(lock, std::chrono::system_clock::now() + (*deadline - Clock::now()));
    } else {
      line_changed_.wait(lock);
    }
  }
  return true;
}

void BatchQueue::run_on_caller(Job& job, std::unique_lock<std::mutex>& lock) {
  std::shared_ptr<Worker> worker = std::exchange(callers_worker_, nullptr);
  if (!worker) {  // another calling thread may have it
    worker = std::make_shared<Worker>();
    worker->watch = std::make_unique<ReadWatch>(ReadWatch::Role::Caller, read_timeout_, on_stall_);
  }
  const ReadWatch::Attached attached(*worker->watch);
  run_chunk(job, *worker, lock);
  callers_worker_ = std::move(worker);
}

std::shared_ptr<BatchQueue::Result> BatchQueue::look(const Line& line, std::size_t number,
                                                     const Cursor& cursor) const {
  const std::lock_guard lock(mutex_);
  if (number >= line.jobs.size()) return nullptr;
  const Job& job = *line.jobs[number];
  return job.ready && job.cursor == cursor ? job.result : nullptr;
}

void BatchQueue::pop(Line& line) {
  const std::lock_guard lock(mutex_);
  line.spare = line.jobs.front();
  line.jobs.pop_front();
  meter_.delivered(line.spare->result->batch.size());
  line.spare->result.reset();
  schedule(line);
  line_changed_.notify_all();
}

LoaderStats BatchQueue::stats() const {
  const std::lock_guard lock(mutex_);
  LoaderStats stats = meter_.stats();
  stats.active_workers = static_cast<int>(allowed_);
  return stats;
}

bool BatchQueue::newly_starved_by_reads() {
  const std::lock_guard lock(mutex_);
  return meter_.newly_starved_by_reads();
}

std::shared_ptr<BatchQueue::Job> BatchQueue::open_job() const {
  for (const std::weak_ptr<Line>& known : lines_) {
    const std::shared_ptr<Line> line = known.lock();
    if (!line) continue;
    const auto open = std::ranges::find_if(line->jobs, [](auto& job) { return job->open(); });
    if (open != line->jobs.end()) return *open;
  }
  return nullptr;
}

void BatchQueue::work(std::size_t number) {
  Worker worker{number};
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (const std::shared_ptr<Job> job = running_ < allowed_ ? open_job() : nullptr) {
      ++running_;
      run_chunk(*job, worker, lock);
      --running_;
    } else if (worker.maker.holds_large_memory()) {
      lock.unlock();
      worker.maker.release_memory();
      lock.lock();
    } else {
      work_waiting_.wait(lock);
    }
  }
}

void BatchQueue::call_reader(const std::shared_ptr<ReadAhead>& read_ahead) {
  const std::lock_guard lock(mutex_);
  if (!has_reader_) threads_.start("stoker-reader", [this] { this->read_ahead(); });
  has_reader_ = true;
  const auto is_it = [&](const auto& other) { return other.lock() == read_ahead; };
  if (std::ranges::none_of(to_read_ahead_, is_it)) to_read_ahead_.push_back(read_ahead);
  reader_called_.notify_one();
}

void BatchQueue::read_ahead() {
  Rehearsal rehearsal;
  for (;;) {
    std::unique_lock lock(mutex_);
    reader_called_.wait(lock, [&] { return stopping_ || !to_read_ahead_.empty(); });
    if (stopping_) return;
    const std::shared_ptr<ReadAhead> next = to_read_ahead_.front().lock();
    to_read_ahead_.pop_front();
    lock.unlock();
    try {
      if (next && next->catch_up(rehearsal)) call_reader(next);
    } catch (const std::exception&) {
      continue;  // the worker that needs the record meets the same failure, and reports it
    }
  }
}

/// Claims the job's next samples or rows, and makes them without the lock. The last to return ends
/// the round.
void BatchQueue::run_chunk(Job& job, Worker& worker, std::unique_lock<std::mutex>& lock) {
  const std::size_t begin = job.claimed;
  const bool in_rows = job.in_rows;
  const std::size_t chunk = in_rows ? divide_up(job.size, 2 * workers_ + 1) : worker.chunk;
  const std::size_t end = job.claimed = std::min(begin + chunk, job.size);
  job.started = true;
  // Each worker wakes the next, so that only as many wake as find work.
  if (running_ < allowed_ && open_job()) work_waiting_.notify_one();

  lock.unlock();
  const auto start = Clock::now();
  const std::optional<Failure> failure =
      in_rows ? fill_rows(job, begin, end, worker) : make_samples(job, begin, end, worker);
  lock.lock();
  meter_.worked(worker.number, in_rows ? "rows" : "samples", start,
                std::exchange(worker.maker.cost, {}));
  if (failure && (!job.result->error || failure->slot < job.error_slot)) {
    job.result->error = failure->error;
    job.result->is_transient = failure->is_transient;
    job.error_slot = failure->slot;
  }
  job.done += end - begin;
  if (failure) {
    // The batch fails with its earliest error. Unclaimed samples come later, so they are given up.
    job.done += job.size - job.claimed;
    job.claimed = job.size;
  }
  if (job.done == job.size) end_round(job, worker, lock);
}

std::optional<BatchQueue::Failure> BatchQueue::make_samples(Job& job, std::size_t begin,
                                                            std::size_t end, Worker& worker) {
  if (begin == end) return std::nullopt;
  const Order::Impl& order = job.spec->order;
  const auto start = Clock::now();
  std::size_t slot = begin;
  try {
    if (job.read_ahead->advance({job.cursor, begin}, end - begin, job.end, worker.rehearsal))
      call_reader(job.read_ahead);
    worker.maker.cost.read += Clock::now() - start;
    std::vector<std::size_t>& indices = worker.indices;
    indices.clear();
    for (std::size_t one = begin; one < end; ++one)
      indices.push_back(order.index(job.cursor.epoch, order.position(job.cursor, one)));
    const auto index_after = [&](std::size_t slots) {
      return indices[std::min(slot + slots, end - 1) - begin];
    };
    const HeldRecords* held = job.spec->held.get();
    if (held != nullptr) HeldRecords::look_at_files_again();
    for (; slot < end; ++slot) {
      if (held != nullptr && job.spec->table.joined() == nullptr)
        held->prefetch(impl_of(job.spec->dataset), index_after(3), index_after(1));
      worker.maker.make(job.batch, slot, index_after(0), order.position(job.cursor, slot));
    }
  } catch (const ReadError&) {
    return Failure{slot, std::current_exception(), true};
  } catch (...) {
    return Failure{slot, std::current_exception(),
                   worker.watch && worker.watch->take_interruption()};
  }
  const double fits =
      kChunkTime / Duration(Clock::now() - start) * static_cast<double>(end - begin);
  worker.chunk = static_cast<std::size_t>(std::clamp(fits, 1.0, 256.0));
  return std::nullopt;
}

std::optional<BatchQueue::Failure> BatchQueue::fill_rows(Job& job, std::size_t begin,
                                                         std::size_t end, Worker& worker) {
  const Timed copying(worker.maker.cost.copy);
  for (std::size_t row = begin; row < end; ++row) {
    try {
      job.batch.fill_row(row, worker.maker.spare_pixels());
    } catch (...) {
      return Failure{row, std::current_exception()};
    }
  }
  return std::nullopt;
}

void BatchQueue::end_round(Job& job, const Worker& worker, std::unique_lock<std::mutex>& lock) {
  Result& result = *job.result;  // no other thread looks at it between rounds
  std::size_t rows = 0;
  if (!result.error) {
    const bool was_last = job.in_rows;
    lock.unlock();
    const auto start = Clock::now();
    try {
      if (!was_last) rows = job.batch.lay_out();
      if (rows == 0) {
        result.batch = job.batch.take();
        result.skipped = job.batch.skipped();
      }
    } catch (...) {
      result.error = std::current_exception();
    }
    const WorkCost cost{.copy = Clock::now() - start};
    lock.lock();
    meter_.worked(worker.number, "collate", start, cost);
  }
  if (rows > 0) {
    job.in_rows = true;
    job.size = rows;
    job.claimed = job.done = 0;
  }
  job.ready = rows == 0;
  if (job.ready && !result.error) batch_bytes_ = std::max(batch_bytes_, bytes_in(result.batch));
  // Without workers, a calling thread may be waiting for the rows.
  if (job.ready || workers_ == 0) line_changed_.notify_all();
}

void BatchQueue::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_waiting_.notify_all();
  reader_called_.notify_all();
  threads_.stop();
}

}  // namespace stoker
