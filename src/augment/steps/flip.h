#pragma once

#include "augment/step.h"
#include "base/wording.h"

namespace stoker {

/// In a mirror the left eye is the right one, and only the dataset can say which those are.
inline void require_keypoint_pairs(const PipelineSettings& settings) {
  const Field* keypoints = settings.schema.find(fields::kKeypoints);
  if (keypoints == nullptr || keypoints->shape[1] < 2 || !settings.schema.keypoint_flip.empty())
    return;
  const std::string remedy =
      settings.added_fields.contains(fields::kKeypoints)
          ? "flip before the custom step that adds them"
          : cat("pack the dataset again with ", option_name("keypoint-pairs"),
                " (pair 0 with 0 if they have no sides)");
  throw UsageError(cat("the keypoints have no pairs, so left and right would not swap; ", remedy,
                       ", or set the flip's probability to 0"));
}

template <>
struct StepTraits<steps::HorizontalFlip> {
  using T = steps::HorizontalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void configure(const T& step, PipelineSettings& settings) {
    if (step.probability > 0) require_keypoint_pairs(settings);
  }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_horizontally();
  }
};

template <>
struct StepTraits<steps::VerticalFlip> {
  using T = steps::VerticalFlip;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) { return {{"probability", &step.probability}}; }
  static void configure(const T& step, PipelineSettings& settings) {
    if (step.probability > 0) require_keypoint_pairs(settings);
  }
  static void apply(const T& /*step*/, WorkingSample& sample, Random& /*random*/) {
    sample.flip_vertically();
  }
};

template <>
struct StepTraits<steps::RandomQuarterTurn> {
  using T = steps::RandomQuarterTurn;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"probability", &step.probability}, {"quarters", &step.quarters}};
  }
  static void check(const T& step) {
    require(!step.quarters.empty(), "quarters must not be empty");
    for (const int quarters : step.quarters) require_within("each of quarters", quarters, 0, 3);
  }
  static CommonSize size(const T& /*step*/, CommonSize before) {
    return before && before->width == before->height ? before : std::nullopt;
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const int quarters = draw_one(random, step.quarters);
    if (quarters >= 2) {
      sample.flip_horizontally();
      sample.flip_vertically();
    }
    if (quarters % 2 == 1) sample.turn_clockwise();
  }
};

}  // namespace stoker
