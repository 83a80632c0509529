#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace stand_in {

/// A queue of work that a thread of its own does in order. It is never destroyed.
class Stream {
 public:
  explicit Stream(int device, int priority = 0) : device_(device), priority_(priority) {}

  int device() const { return device_; }
  int priority() const { return priority_; }

  void queue(std::function<void()> work);
  /// Calls `reached` when all that is queued so far is done: at once, if the stream is idle.
  void when_done(std::function<void()> reached);
  bool idle();
  void synchronize();

 private:
  [[noreturn]] void run();

  const int device_;
  const int priority_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first is the one that is running.
  std::deque<std::function<void()>> work_;
  std::size_t done_ = 0;
  bool started_ = false;
};

}  // namespace stand_in
