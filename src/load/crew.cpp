#include "load/crew.h"

#include <pthread.h>

namespace stoker {

void Crew::start(const char* name, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (is_dismissed_) return;
  Member& member = members_.emplace_back(
      Member{std::make_shared<ReadWatch>(ReadWatch::Role::Expendable, read_timeout_)});
  member.thread = std::thread([this, &member, watch = member.watch, name, work = std::move(work)] {
    pthread_setname_np(pthread_self(), name);
    const ReadWatch::Attached attached(*watch);
    work();
    const std::lock_guard ending(mutex_);
    member.has_ended = true;
    one_ended_.notify_one();
  });
}

std::optional<ReadWatch::Stall> Crew::worst_stall() const {
  const std::lock_guard lock(mutex_);
  std::optional<ReadWatch::Stall> worst;
  for (const Member& member : members_) {
    auto stall = member.watch->stall();
    if (stall && stall->is_overdue) return stall;
    if (stall && (!worst || stall->since < worst->since)) worst = std::move(stall);
  }
  return worst;
}

void Crew::dismiss() {
  std::unique_lock lock(mutex_);
  is_dismissed_ = true;
  for (const Member& member : members_) member.watch->cancel();
  // A thread that is merely pausing between attempts has time to see that it is cancelled.
  const auto end_of_grace = Clock::now() + 5 * kCheckInterval;
  for (Member& member : members_) {
    while (member.thread.joinable()) {
      if (member.has_ended) {
        member.thread.join();
      } else if (Clock::now() > end_of_grace && member.watch->give_up_if_stuck()) {
        member.thread.detach();
      } else {
        wait_briefly(one_ended_, lock);
      }
    }
  }
}

}  // namespace stoker
