#include "augment/plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stoker {
namespace {

constexpr double kTolerance = 1e-9;

}  // namespace

void Axis::crop(int offset, int length) {
  origin += (flipped ? size - offset - length : offset) * step;
  size = length;
}

void Axis::resize(int length) {
  if (length == size) return;
  low = std::max(low, static_cast<int>(std::floor(origin + kTolerance)));
  high = std::min(high, static_cast<int>(std::ceil(origin + size * step - kTolerance)));
  low = std::min(low, high - 1);
  step = step * size / length;
  size = length;
}

void Axis::mirror_source(int length) {
  origin = length - origin - size * step;
  low = length - std::exchange(high, length - low);
  flipped = !flipped;
}

bool Axis::copies() const { return step == 1 && origin == std::floor(origin); }

double Axis::map(double source) const {
  const double position = (source - origin) / step;
  return flipped ? size - position : position;
}

bool Plan::is_identity() const {
  return x.size == source_width && y.size == source_height && x.copies() && y.copies() &&
         !x.flipped && !y.flipped;
}

Placement Plan::placement() const {
  // Rounding takes off the last bits' noise, so that a crop of whole pixels reads as such.
  const auto tidy = [](double value) { return std::round(value * 1e9) / 1e9; };
  return {source_width,
          source_height,
          {tidy(x.origin), tidy(y.origin), tidy(x.size * x.step), tidy(y.size * y.step)},
          x.flipped,
          x.size,
          y.size};
}

Plan Plan::on_stored(const ImageShape& shape) const {
  const int turn = shape.orientation;
  Plan stored = *this;
  if (turn == 2 || turn == 3 || turn == 6 || turn == 7) stored.x.mirror_source(source_width);
  if (turn == 3 || turn == 4 || turn == 7 || turn == 8) stored.y.mirror_source(source_height);
  if (shape.transposed()) {
    std::swap(stored.x, stored.y);
    std::swap(stored.source_width, stored.source_height);
  }
  return stored;
}

}  // namespace stoker
