#pragma once

#include <functional>
#include <string>

#include "base/clock.h"
#include "stoker/error.h"

namespace stoker {

/// Without a timeout, a read that keeps failing is tried for this long.
constexpr Duration kRetryTime{30};
/// Opening is tried for less, since a failure then is more often a wrong name.
constexpr Duration kRetryTimeOfOpening{3};

/// A failure that the next attempt may well not have.
class TransientFailure final : public ReadError {
 public:
  explicit TransientFailure(const std::string& message, Duration least_pause = {})
      : ReadError(message), least_pause(least_pause) {}

  /// The storage has asked not to be tried again before this has passed.
  Duration least_pause;
};

/// One try at some work.
struct Attempt {
  /// Counts from 0.
  int number = 0;
  /// Throws if the result is no longer wanted. Work that waits calls it now and then.
  std::function<void()> check;
};

struct Retries {
  /// No attempt begins after the failures have lasted this long, unless there were only a few
  /// within kRetryTime. Pauses that the storage has asked for do not count.
  Duration time;
  std::function<void()> check;
  std::function<void(const std::string& cause)> on_failure;
  /// If this is set and returns true, a pause ends as soon as the storage allows.
  std::function<bool()> is_urged{};
};

/// Runs `work` until it no longer throws TransientFailure, with pauses that double and are partly
/// random. When the time is up, it throws the last such failure.
void with_retries(const Retries& retries, const std::function<void(const Attempt&)>& work);

}  // namespace stoker
