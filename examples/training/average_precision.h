#pragma once

// Pascal VOC's mean average precision at an overlap of 0.5, over all points of the curve, as from
// 2010. Difficult boxes count neither for nor against.

#include "priors.h"

namespace example {

/// A box to find, or a detection that has been judged. All are doubles, so that ranks can exchange
/// them as the rows of a tensor.
struct Outcome {
  static constexpr double kToFind = -1;
  static constexpr double kMiss = 0;
  static constexpr double kHit = 1;
  double label;
  double score;
  double kind;
  auto operator<=>(const Outcome&) const = default;
};

/// `detections` are in the record's pixels, best first.
void judge(const std::vector<Detection>& detections, const stoker::Record& truth,
           std::vector<Outcome>& outcomes);
/// Over the classes that have boxes to find. The order of the outcomes does not matter.
double mean_average_precision(std::vector<Outcome> outcomes);

}  // namespace example
