#include "io/retry.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <thread>

#include "io/read_watch.h"
#include "stoker/random.h"

namespace stoker {
namespace {

constexpr int kFewestAttempts = 6;
constexpr Duration kFirstPause{0.02};
constexpr Duration kLongestPause{4};
constexpr Duration kLongestAskedPause{60};

Duration pause_after(int attempt, const PassingFailure& failure) {
  const Duration longest = std::min(kFirstPause * std::exp2(std::min(attempt, 16)), kLongestPause);
  Random random{static_cast<std::uint64_t>(Clock::now().time_since_epoch().count())};
  return std::max(longest * random.uniform(0.5, 1.0),
                  std::min(failure.least_pause, kLongestAskedPause));
}

}  // namespace

void with_retries(const Retries& retries, const std::function<void(const Attempt&)>& work) {
  std::optional<Clock::time_point> first_failure;
  for (Attempt attempt{0, retries.check};; ++attempt.number) {
    Duration pause{};
    try {
      return work(attempt);
    } catch (const PassingFailure& failure) {
      if (!first_failure) first_failure = Clock::now();
      const Duration failing = Clock::now() - *first_failure;
      if (failing > retries.time && (attempt.number + 1 >= kFewestAttempts || failing > kRetryTime))
        throw;
      retries.on_failure(failure.what());
      pause = pause_after(attempt.number, failure);
    }
    for (const auto end = Clock::now() + pause; Clock::now() < end;) {
      retries.check();
      std::this_thread::sleep_for(std::min<Duration>(end - Clock::now(), kCheckInterval));
    }
  }
}

}  // namespace stoker
