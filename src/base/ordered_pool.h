#pragma once

// Packing must give the same file for any number of threads, so results have to be used in the
// order of their tasks. The tasks wait in one queue. Threads claim them from the oldest on and
// finish them in place, and the collector only ever takes the front. While a slow task holds up the
// front, finished ones pile up behind it, so threads stop claiming once those hold too many bytes.
// That cannot block the front task, which is always claimed before any of them.

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace stoker {

/// Works on tasks in parallel and returns them in the order in which they came. One thread submits
/// and collects.
template <class Task>
class OrderedPool {
 public:
  /// Does a task on the numbered thread, and returns the bytes that it now holds.
  using Work = std::function<std::size_t(Task&, std::size_t thread)>;

  /// With no threads, collect() does the work. Threads pause while finished tasks hold more than
  /// `limit_bytes`.
  OrderedPool(std::size_t threads, std::size_t limit_bytes, Work work)
      : work_(std::move(work)), limit_bytes_(limit_bytes) {
    try {
      for (std::size_t i = 0; i < threads; ++i) threads_.emplace_back([this, i] { serve(i); });
    } catch (...) {
      stop();
      throw;
    }
  }
  OrderedPool(const OrderedPool&) = delete;
  OrderedPool& operator=(const OrderedPool&) = delete;
  ~OrderedPool() { stop(); }

  /// Tasks submitted and not yet collected.
  std::size_t size() const { return slots_.size(); }

  void submit(Task task) {
    const std::lock_guard lock(mutex_);
    slots_.push_back({std::move(task)});
    can_work_.notify_one();
  }

  /// Waits up to this long, and returns whether collect() would not have to wait for a thread.
  bool is_ready(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    return threads_.empty() ||
           oldest_done_.wait_until(lock, std::chrono::system_clock::now() + patience,
                                   [&] { return slots_.front().done; });
  }

  /// Waits for the oldest task, and throws what its work threw.
  Task collect() {
    std::unique_lock lock(mutex_);
    if (threads_.empty()) run_next(0, lock);
    oldest_done_.wait(lock, [&] { return slots_.front().done; });
    Slot slot = std::move(slots_.front());
    slots_.pop_front();
    --claimed_;
    if (bytes_ >= limit_bytes_) can_work_.notify_all();
    bytes_ -= slot.bytes;
    if (slot.error) std::rethrow_exception(slot.error);
    return std::move(slot.task);
  }

 private:
  struct Slot {
    Task task;
    std::size_t bytes = 0;
    std::exception_ptr error{};
    bool done = false;
  };

  void serve(std::size_t thread) {
    std::unique_lock lock(mutex_);
    for (;;) {
      can_work_.wait(
          lock, [&] { return stopping_ || (claimed_ < slots_.size() && bytes_ < limit_bytes_); });
      if (stopping_) return;
      run_next(thread, lock);
    }
  }

  void run_next(std::size_t thread, std::unique_lock<std::mutex>& lock) {
    Slot& slot = slots_[claimed_++];  // a deque keeps references valid as its ends change
    lock.unlock();
    try {
      slot.bytes = work_(slot.task, thread);
    } catch (...) {
      slot.error = std::current_exception();
    }
    lock.lock();
    slot.done = true;
    bytes_ += slot.bytes;
    if (&slot == &slots_.front()) oldest_done_.notify_one();
  }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    can_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  Work work_;
  std::size_t limit_bytes_;
  std::mutex mutex_;
  std::condition_variable can_work_;
  std::condition_variable oldest_done_;
  std::deque<Slot> slots_;
  std::size_t claimed_ = 0;
  std::size_t bytes_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace stoker
