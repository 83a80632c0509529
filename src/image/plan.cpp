#include "image/plan.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace stoker {
namespace {

constexpr double kTolerance = 1e-9;

}  // namespace

Rect pixels_around(const Corners& box, int margin, const Rect& whole) {
  const auto edge = [](double value, int low, int high) {
    return static_cast<int>(std::clamp<double>(value, low, high));
  };
  return {edge(std::floor(box[0]) - margin, whole.left, whole.right),
          edge(std::floor(box[1]) - margin, whole.top, whole.bottom),
          edge(std::ceil(box[2]) + margin, whole.left, whole.right),
          edge(std::ceil(box[3]) + margin, whole.top, whole.bottom)};
}

void Axis::crop(int offset, int length) {
  if (offset < 0 || offset + length > size) {
    shown_low = std::max(shown_low, origin);
    shown_high = std::min(shown_high, origin + size * step);
    padded = true;
  }
  origin += (flipped ? size - offset - length : offset) * step;
  size = length;
}

void Axis::resize(int length) {
  if (length != size) zoom(0, size, length);
}

void Axis::zoom(double begin, double span, int length) {
  const double end = origin + size * step;
  const auto within = [](double value, int least, int most) {
    return static_cast<int>(std::clamp<double>(value, least, most));
  };
  low = within(std::floor(std::max(origin, shown_low) + kTolerance), low, high - 1);
  high = within(std::ceil(std::min(end, shown_high) - kTolerance), low + 1, high);
  if (padded) blend = {origin, end};
  origin += (flipped ? size - begin - span : begin) * step;
  step = step * span / length;
  size = length;
}

void Axis::mirror_source(int length) {
  origin = length - origin - size * step;
  low = length - std::exchange(high, length - low);
  flipped = !flipped;
}

bool Axis::copies() const { return step == 1 && origin == std::floor(origin); }

double Axis::coverage(int pixel) const {
  if (!padded) return 1;
  if (!blend) return nearest(pixel) < 0 ? 0 : 1;
  const double center = origin + ((flipped ? size - 1 - pixel : pixel) + 0.5) * step;
  const double radius = std::max(step, 1.0);
  if (center + radius <= shown_low || center - radius >= shown_high) return 0;
  if (center - radius >= shown_low && center + radius <= shown_high) return 1;
  // The resampler's triangle over the padded source, whose pixels' centres lie at halves.
  double image = 0;
  double all = 0;
  const double first = std::floor(std::max(center - radius, (*blend)[0])) + 0.5;
  const double end = std::min(center + radius, (*blend)[1]);
  for (int i = 0; first + i < end; ++i) {
    const double weight = std::max(radius - std::abs(first + i - center), 0.0);
    all += weight;
    if (first + i > shown_low && first + i < shown_high) image += weight;
  }
  return image > 0 ? image / all : 0;
}

int Axis::nearest(int pixel) const {
  const double center = origin + ((flipped ? size - 1 - pixel : pixel) + 0.5) * step;
  if (padded && (center < shown_low || center >= shown_high)) return -1;
  return std::clamp(static_cast<int>(center), low, high - 1);
}

bool GeometryPlan::is_identity() const {
  return x.size == source_width && y.size == source_height && x.copies() && y.copies() &&
         !x.flipped && !y.flipped && !padded();
}

Matrix GeometryPlan::matrix() const {
  const auto row = [](const Axis& axis) {
    const double shift = axis.origin / axis.step;
    return axis.flipped ? std::pair{-1 / axis.step, axis.size + shift}
                        : std::pair{1 / axis.step, -shift};
  };
  return {row(x).first, 0, row(x).second, 0, row(y).first, row(y).second};
}

GeometryPlan GeometryPlan::on_stored(const ImageShape& shape) const {
  const int turn = shape.orientation;
  GeometryPlan stored = *this;
  if (turn == 2 || turn == 3 || turn == 6 || turn == 7) stored.x.mirror_source(source_width);
  if (turn == 3 || turn == 4 || turn == 7 || turn == 8) stored.y.mirror_source(source_height);
  if (shape.transposed()) {
    std::swap(stored.x, stored.y);
    std::swap(stored.source_width, stored.source_height);
  }
  return stored;
}

}  // namespace stoker
