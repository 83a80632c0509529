#pragma once

#include <chrono>

namespace stoker {

using Clock = std::chrono::steady_clock;
/// In seconds.
using Duration = std::chrono::duration<double>;

/// Adds its lifetime to a total.
class Timed {
 public:
  explicit Timed(Duration& total) : total_(total) {}
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed() { total_ += Clock::now() - start_; }

 private:
  Duration& total_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace stoker
