#include "image/filters.h"

#include <algorithm>

namespace stoker {
namespace {

/// A reduced IDCT averages boxes of pixels, which aliases. That stays out of sight only if the
/// resample still has this much shrinking to do.
constexpr double kMinStepAfterReduction = 3;

}  // namespace

int Filters::reduction_for(const GeometryPlan& plan) {
  if (is_aliased(plan.filter)) return 1;
  const double step = std::min(plan.x.step, plan.y.step);
  int reduction = 1;
  while (reduction < 8 && step >= 2 * reduction * kMinStepAfterReduction) reduction *= 2;
  return reduction;
}

void Filters::build(const GeometryPlan& plan, const Sampling& sampling) {
  if (plan_ == plan && sampling_ == sampling) return;
  plan_.reset();
  sampling_ = sampling;
  across_.build(plan.x, plan.filter, sampling_.reduction);
  down_.build(plan.y, plan.filter, sampling_.reduction);
  region_ = {across_.begin(), down_.begin(), across_.end(), down_.end()};
  const auto add_chroma = [&](const Axis& axis, const Taps& luma, int length, Taps& chroma,
                              int& begin, int& end) {
    if (sampling_.reduction == 1) {
      chroma.build_for_chroma(luma, divide_up(length, 2), sampling_.smooth_chroma());
    } else {
      // Upsampling on this coarse grid would blur.
      chroma.build(axis, plan.filter, 2 * sampling_.reduction);
    }
    begin = std::min(begin, 2 * chroma.begin());
    end = std::max(end, std::min(2 * chroma.end(), length));
  };
  if (sampling_.chroma_x == 2) {
    add_chroma(plan.x, across_, sampling_.width, chroma_across_, region_.left, region_.right);
  }
  if (sampling_.chroma_y == 2) {
    add_chroma(plan.y, down_, sampling_.height, chroma_down_, region_.top, region_.bottom);
  }
  plan_ = plan;
}

}  // namespace stoker
