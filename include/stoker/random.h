#pragma once

#include <cstdint>
#include <initializer_list>

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

namespace detail {
/// SplitMix64's finaliser: a bijection in which every input bit reaches every output bit.
constexpr std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}
}  // namespace detail

/// A random stream named by a few integers: the same name gives the same stream. The distributions
/// are written out because the standard library's differ between platforms.
class Random {
 public:
  Random(std::initializer_list<std::uint64_t> name) {
    for (const std::uint64_t part : name) state_ = detail::mix(state_ + kStep + part) + kStep;
  }

  /// Returns the next 64 random bits.
  std::uint64_t bits() { return detail::mix(state_ += kStep); }
  /// Returns a number in [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  /// Returns an integer from `low` to `high`, both included.
  int between(int low, int high) {
    return low + static_cast<int>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  /// Returns true with this probability.
  bool chance(double probability) { return uniform() < probability; }
  /// Draws from the normal distribution with mean 0 and standard deviation 1.
  double normal();
  /// Draws from the beta distribution. `a` and `b` must be positive.
  double beta(double a, double b);

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;
  std::uint64_t state_ = 0;
};

}  // namespace stoker
#pragma GCC visibility pop
