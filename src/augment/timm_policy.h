#pragma once

#include <vector>

#include "augment/timm_operations.h"

namespace stoker {

/// What one of timm's policy strings stands for. RandAugment draws several choices of one operation
/// each, and AutoAugment draws one choice of several.
struct TimmPolicy {
  struct Entry {
    const TimmOperation* operation;
    double probability;
    double magnitude;
  };

  std::vector<std::vector<Entry>> choices{};
  /// If there are any, no choice is drawn twice.
  std::vector<double> weights{};
  int draws = 1;
  /// A magnitude is drawn normally around the entry's own, or, if `uniform`, from 0 up to it.
  double deviation = 0;
  bool uniform = false;
  double highest_magnitude = 10;
};

/// Throws UsageError for any part that it does not know.
TimmPolicy read_timm_policy(const steps::TimmAugment& step);

}  // namespace stoker
