#include "priors.h"

#include <algorithm>
#include <cmath>

namespace example {
namespace {

/// Offsets are divided by these, which brings them near 1.
constexpr double kCenterUnit = 0.1;
constexpr double kSizeUnit = 0.2;
constexpr std::size_t kMostCandidates = 1000;
constexpr std::size_t kMostDetections = 200;

double length(const Box& box, int axis) { return box[axis + 2] - box[axis]; }
double center(const Box& box, int axis) { return (box[axis + 2] + box[axis]) / 2; }

}  // namespace

double overlap(const Box& a, const Box& b) {
  const auto shared = [&](int axis) {
    return std::max(std::min(a[axis + 2], b[axis + 2]) - std::max(a[axis], b[axis]), 0.0);
  };
  const double both = shared(0) * shared(1);
  return both > 0 ? both / (length(a, 0) * length(a, 1) + length(b, 0) * length(b, 1) - both) : 0;
}

Priors::Priors(int side) : side_(side) {
  for (const int stride : kStrides) {
    const int cells = (side + stride - 1) / stride;
    for (int cell = 0; cell < cells * cells; ++cell) {
      const int row = cell / cells;
      const double x = (cell % cells + 0.5) * side / cells;
      const double y = (row + 0.5) * side / cells;
      for (const auto& [across, down] : std::array<std::array<double, 2>, kPerCell>{
               {{0.9, 0.9}, {1.4, 1.4}, {1.5, 0.9}, {0.9, 1.5}}}) {
        boxes_.push_back(
            {x - across * stride, y - down * stride, x + across * stride, y + down * stride});
      }
    }
  }
}

stoker::steps::Custom Priors::matching_step() const {
  const std::int64_t count = std::ssize(boxes_);
  return {[priors = *this](stoker::Sample& sample) { priors.match(sample); },
          {stoker::Field::array("prior_labels", stoker::DType::Int64, {count}),
           stoker::Field::array("prior_offsets", stoker::DType::Float32, {count, 4})}};
}

void Priors::match(stoker::Sample& sample) const {
  if (sample.record.width != side_ || sample.record.height != side_)
    throw stoker::UsageError("the pipeline must give square images of --size");
  const auto edges = sample.record.get<stoker::Array>(stoker::fields::kBoxes).values<float>();
  const auto labels =
      sample.record.get<stoker::Array>(stoker::fields::kBoxLabels).values<std::int64_t>();
  std::vector<double> best(boxes_.size(), 0.5);
  std::vector<std::int64_t> targets(boxes_.size());
  std::vector<float> offsets(4 * boxes_.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const Box box{edges[4 * i], edges[4 * i + 1], edges[4 * i + 2], edges[4 * i + 3]};
    const auto assign = [&](std::size_t prior, double strength) {
      if (strength < best[prior]) return;
      best[prior] = strength;
      targets[prior] = labels[i] + 1;
      for (int axis = 0; axis < 2; ++axis) {
        const double unit = length(boxes_[prior], axis);
        offsets[4 * prior + axis] = static_cast<float>(
            (center(box, axis) - center(boxes_[prior], axis)) / unit / kCenterUnit);
        offsets[4 * prior + axis + 2] =
            static_cast<float>(std::log(length(box, axis) / unit) / kSizeUnit);
      }
    };
    std::pair<double, std::size_t> nearest{};
    for (std::size_t prior = 0; prior < boxes_.size(); ++prior) {
      const double shared = overlap(box, boxes_[prior]);
      assign(prior, shared);
      nearest = std::max(nearest, {shared, prior});
    }
    if (nearest.first > 0) assign(nearest.second, 1 + nearest.first);  // every box gets a prior
  }
  sample.record.fields["prior_labels"] = stoker::Array::of(targets);
  sample.record.fields["prior_offsets"] = stoker::Array::of(offsets, {std::ssize(boxes_), 4});
}

std::vector<Detection> Priors::detect(std::span<const float> output) const {
  const std::size_t columns = output.size() / boxes_.size();
  std::vector<Detection> candidates;
  for (std::size_t prior = 0; prior < boxes_.size(); ++prior) {
    const auto row = output.subspan(prior * columns, columns);
    Box box{};
    for (int axis = 0; axis < 2; ++axis) {
      const double unit = length(boxes_[prior], axis);
      const double middle = center(boxes_[prior], axis) + row[axis] * kCenterUnit * unit;
      const double half = std::exp(std::min(row[axis + 2] * kSizeUnit, 5.0)) * unit / 2;
      box[axis] = std::max(middle - half, 0.0);
      box[axis + 2] = std::min<double>(middle + half, side_);
    }
    for (std::size_t column = 5; column < columns; ++column) {
      if (row[column] > 0.02)
        candidates.push_back({static_cast<std::int64_t>(column - 5), row[column], box});
    }
  }
  std::ranges::stable_sort(candidates, std::greater<>(), &Detection::score);
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    const auto suppresses = [&](const Detection& other) {
      return other.label == candidate.label && overlap(other.box, candidate.box) > 0.45;
    };
    if (kept.size() < kMostDetections && std::ranges::none_of(kept, suppresses))
      kept.push_back(candidate);
  }
  return kept;
}

}  // namespace example
