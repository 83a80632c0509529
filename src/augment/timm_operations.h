#pragma once

#include "augment/working_sample.h"

namespace stoker {

/// One of the operations that timm's policies are made of.
struct TimmOperation {
  struct Call {
    const steps::TimmAugment& step;
    WorkingSample& sample;
    Random& random;
    /// A tenth of the magnitude.
    double strength;
  };

  std::string_view name;
  void (*apply)(const Call&);
};

/// Throws UsageError if there is none of this name.
const TimmOperation& timm_operation(std::string_view name);

}  // namespace stoker
