#include "stoker/random.h"

#include <cmath>
#include <numbers>

namespace stoker {
namespace {

/// The logarithm of a gamma variate, by Marsaglia and Tsang's method. For a small shape, the
/// variate itself would often round to zero.
double log_gamma_variate(Random& random, double shape) {
  const double boost = shape < 1 ? std::log(1 - random.uniform()) / shape : 0;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double x = random.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - random.uniform()) < x * x / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + boost;
    }
  }
}

}  // namespace

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

double Random::beta(double a, double b) {
  const double first = log_gamma_variate(*this, a);
  return 1 / (1 + std::exp(log_gamma_variate(*this, b) - first));
}

}  // namespace stoker
