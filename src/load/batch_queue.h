#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "load/meter.h"
#include "load/read_ahead.h"

namespace stoker {

/// The worker pool: makes the batches that follow a cursor, a few ahead, and hands them over in
/// order. One thread at a time calls it.
class BatchQueue {
 public:
  struct Result {
    Batch batch;
    /// That of the first sample to fail, so that it too is the same for any number of workers.
    std::exception_ptr error;
    std::vector<Skipped> skipped;
    /// As Meter::newly_starved_by_reads().
    bool starved = false;
  };

  /// `recipe` and `meter` must outlive it. It makes nothing until seek().
  BatchQueue(const Recipe& recipe, const LoaderOptions& options, Meter& meter);
  BatchQueue(const BatchQueue&) = delete;
  BatchQueue& operator=(const BatchQueue&) = delete;
  ~BatchQueue() { stop(); }

  /// The next batch is the one at `cursor`, and none is made from `end` on.
  void seek(const Cursor& cursor, const Cursor& end);
  /// Both need a batch to be due.
  bool wait(std::chrono::milliseconds patience);
  Result take();

  std::size_t workers() const { return workers_; }
  LoaderStats stats() const;

 private:
  struct Worker {
    std::size_t number = 0;
    std::size_t chunk = 1;
    Workspace workspace{};
  };
  /// One batch on its way. The mutex guards all but the builder.
  struct Job {
    explicit Job(const Recipe& recipe) : builder(recipe) {}
    BatchBuilder builder;
    Cursor cursor;
    std::size_t size = 0;
    std::size_t claimed = 0;
    std::size_t done = 0;
    bool started = false;
    bool ready = false;
    Result result;
    std::size_t error_slot = 0;

    bool open() const { return claimed < size || !started; }
  };

  // These need the lock.
  void schedule();
  void note_demand();
  void run_chunk(Job& job, Worker& worker, std::unique_lock<std::mutex>& lock);

  void work(std::size_t number);
  void stop();

  const Recipe& recipe_;
  const std::size_t workers_;
  const bool adapts_;
  const std::size_t depth_;
  ReadAhead read_ahead_;
  std::unique_ptr<Worker> own_worker_;
  std::vector<std::thread> threads_;

  mutable std::mutex mutex_;
  Meter& meter_;
  std::condition_variable work_waiting_;
  std::condition_variable batch_ready_;
  /// In the order of delivery.
  std::deque<std::shared_ptr<Job>> queue_;
  std::shared_ptr<Job> spare_;
  Cursor next_;
  Cursor end_;
  std::size_t running_ = 0;
  std::size_t allowed_;
  bool stopping_ = false;
};

/// The batches that a loader with these options keeps in the making.
std::size_t queue_depth(const LoaderOptions& options);

}  // namespace stoker
