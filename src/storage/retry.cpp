#include "storage/retry.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <thread>

#include "base/errors.h"
#include "stoker/random.h"
#include "storage/read_watch.h"

namespace stoker {
namespace {

constexpr int kFewestAttempts = 6;
constexpr Duration kFirstPause{0.02};
constexpr Duration kLongestPause{2};
/// Hugging Face counts requests in windows of five minutes, and a large job may miss one.
constexpr Duration kLongestAskedWait{660};

Duration pause_after(int attempt) {
  const Duration longest = std::min(kFirstPause * std::exp2(std::min(attempt, 16)), kLongestPause);
  Random random{static_cast<std::uint64_t>(Clock::now().time_since_epoch().count())};
  return longest * random.uniform(0.5, 1.0);
}

}  // namespace

void with_retries(const Retries& retries, const std::function<void(const Attempt&)>& work) {
  std::optional<Clock::time_point> first_failure;
  Duration asked{};
  for (Attempt attempt{0, retries.check};; ++attempt.number) {
    Duration least_pause{};
    try {
      return work(attempt);
    } catch (const TransientFailure& failure) {
      if (!first_failure) first_failure = Clock::now();
      const Duration failing = Clock::now() - *first_failure - asked;
      if (failing > retries.time && (attempt.number + 1 >= kFewestAttempts || failing > kRetryTime))
        throw;
      least_pause = std::max(failure.least_pause, Duration());
      asked += least_pause;
      if (asked > kLongestAskedWait) {
        throw ReadError(cat("the server asks for ", std::lround(std::min(asked.count(), 1e9)),
                            " s of pauses, and ", kLongestAskedWait.count(),
                            " s is the limit: ", failure.what()));
      }
      retries.on_failure(failure.what());
    }
    Duration pause = std::max(pause_after(attempt.number), least_pause);
    for (const auto start = Clock::now(); Clock::now() - start < pause;) {
      retries.check();
      std::this_thread::sleep_for(
          std::min<Duration>(pause - (Clock::now() - start), kCheckInterval));
      if (retries.is_urged && retries.is_urged()) pause = least_pause;
    }
  }
}

}  // namespace stoker
