#include "stream.h"

#include <thread>
#include <utility>

namespace stand_in {

void Stream::queue(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  work_.push_back(std::move(work));
  if (!std::exchange(started_, true)) std::thread([this] { run(); }).detach();
  changed_.notify_all();
}

void Stream::when_done(std::function<void()> reached) {
  if (idle()) {
    reached();
  } else {
    queue(std::move(reached));
  }
}

bool Stream::idle() {
  const std::lock_guard lock(mutex_);
  return work_.empty();
}

void Stream::synchronize() {
  std::unique_lock lock(mutex_);
  const std::size_t end = done_ + work_.size();
  changed_.wait(lock, [&] { return done_ >= end; });
}

void Stream::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !work_.empty(); });
    const std::function<void()> work = std::move(work_.front());
    lock.unlock();
    work();
    lock.lock();
    work_.pop_front();
    ++done_;
    changed_.notify_all();
  }
}

}  // namespace stand_in
