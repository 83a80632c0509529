#include "stream.h"

#include <future>
#include <thread>
#include <utility>

namespace stand_in {

void Stream::queue(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  work_.push_back(std::move(work));
  if (!std::exchange(started_, true)) std::thread([this] { run(); }).detach();
  changed_.notify_one();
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
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> reached = done->get_future();
  when_done([done] { done->set_value(); });
  reached.wait();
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
  }
}

}  // namespace stand_in
