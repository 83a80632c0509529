#include "average_precision.h"

#include <algorithm>
#include <map>

namespace example {

void judge(const std::vector<Detection>& detections, const stoker::Record& truth,
           std::vector<Outcome>& outcomes) {
  const auto edges = truth.get<stoker::Array>(stoker::fields::kBoxes).values<float>();
  const auto labels = truth.get<stoker::Array>(stoker::fields::kBoxLabels).values<std::int64_t>();
  const auto is_ignored = [&](std::size_t i) {
    const auto marked = [&](const char* flag) {
      return truth.has(flag) && truth.get<stoker::Array>(flag).number(i) != 0;
    };
    return marked("difficult") || marked("iscrowd");
  };
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (!is_ignored(i)) outcomes.push_back({static_cast<double>(labels[i]), 0, Outcome::kToFind});
  }
  std::vector<bool> found(labels.size());
  for (const Detection& detection : detections) {
    std::pair<double, std::size_t> best{};
    for (std::size_t i = 0; i < labels.size(); ++i) {
      const Box box{edges[4 * i], edges[4 * i + 1], edges[4 * i + 2], edges[4 * i + 3]};
      if (labels[i] == detection.label) best = std::max(best, {overlap(detection.box, box), i});
    }
    const bool near = best.first >= 0.5;
    if (near && is_ignored(best.second)) continue;
    const bool hit = near && !found[best.second];
    if (hit) found[best.second] = true;
    outcomes.push_back({static_cast<double>(detection.label), detection.score,
                        hit ? Outcome::kHit : Outcome::kMiss});
  }
}

double mean_average_precision(std::vector<Outcome> outcomes) {
  struct Curve {
    double to_find = 0;
    double detections = 0;
    /// The precision at each hit.
    std::vector<double> precisions;
  };
  std::ranges::sort(outcomes, std::greater<>());
  std::map<double, Curve> curves;
  for (const Outcome& outcome : outcomes) {
    Curve& curve = curves[outcome.label];
    ++(outcome.kind == Outcome::kToFind ? curve.to_find : curve.detections);
    if (outcome.kind == Outcome::kHit)
      curve.precisions.push_back(static_cast<double>(curve.precisions.size() + 1) /
                                 curve.detections);
  }
  double sum = 0;
  int classes = 0;
  for (const auto& [label, curve] : curves) {
    classes += curve.to_find > 0 ? 1 : 0;
    double best_later = 0;
    for (std::size_t i = curve.precisions.size(); i-- > 0;) {
      best_later = std::max(best_later, curve.precisions[i]);
      sum += best_later / curve.to_find;
    }
  }
  return classes > 0 ? sum / classes : 0;
}

}  // namespace example
