#pragma once

// The steps that make several samples of one record.

#include "augment/step.h"
#include "base/errors.h"
#include "image/annotations.h"

namespace stoker {

template <>
struct StepTraits<steps::EachBox> {
  using T = steps::EachBox;
  static constexpr StepKind kKind = StepKind::SeveralPatches;
  static Parameters parameters(T& step) { return {{"min_keypoints", &step.min_keypoints}}; }
  static void check(const T& step) {
    require(step.min_keypoints >= 0, "min_keypoints must not be negative");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    note_change_of_boxes(settings);
    if (step.min_keypoints > 0) require_column(settings.schema, fields::kKeypoints);
    settings.step_for_batches = T::kName;
    settings.patches_need_records = true;
  }
  static int count_patches(const T& step, WorkingSample& sample) {
    return static_cast<int>(boxes_for_samples(step, sample).size());
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    const std::vector<std::size_t> boxes = boxes_for_samples(step, sample);
    if (std::cmp_greater_equal(sample.seed.patch, boxes.size()))
      throw BadData("it has fewer boxes than when the loader was made; make the loader again");
    std::vector<bool> keep(box_edges(sample.record()).size() / 4);
    keep[boxes[sample.seed.patch]] = true;
    sample.keep_boxes(keep);
  }

 private:
  static std::vector<std::size_t> boxes_for_samples(const T& step, WorkingSample& sample) {
    sample.clip_boxes();
    const auto edges = box_edges(sample.record());
    std::vector<std::size_t> boxes;
    for (std::size_t box = 0; box < edges.size() / 4; ++box) {
      if (area_of(box_at(edges, box)) > 0 &&
          count_keypoints(sample.record(), box) >= step.min_keypoints)
        boxes.push_back(box);
    }
    return boxes;
  }
};

/// Its frames are chosen in batch/frames.
template <>
struct StepTraits<steps::Clip> {
  using T = steps::Clip;
  static constexpr StepKind kKind = StepKind::SeveralPatches;
  static Parameters parameters(T& step) {
    return {{"length", &step.length}, {"stride", &step.stride}, {"max_stride", &step.max_stride},
            {"fps", &step.fps},       {"count", &step.count},   {"random", &step.random}};
  }
  static void check(const T& step) {
    require_within("length", step.length, 1, 1 << 16);
    require_within("stride", step.stride, step.count == 0 ? 1 : 0, 1 << 16);
    if (step.max_stride != 0) require_within("max_stride", step.max_stride, step.stride, 1 << 16);
    if (step.fps != 0) require_within("fps", step.fps, 1e-3, 1e6);
    require_within("count", step.count, 0, 1 << 16);
    require(step.max_stride == 0 || (step.stride > 0 && step.fps == 0),
            "max_stride needs a stride, and no fps");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.clip = step;
    settings.step_for_batches = T::kName;
  }
  static void apply(const T& /*step*/, WorkingSample& /*sample*/, Random& /*random*/) {}
};

template <>
struct StepTraits<steps::Tiles> : GivesItsSize {
  using T = steps::Tiles;
  static constexpr Movement kMovement = Movement::Any;
  static constexpr StepKind kKind = StepKind::SeveralPatches;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"overlap", &step.overlap},
            {"fill", &step.fill}};
  }
  static void check(const T& step) {
    require_within("overlap", step.overlap, 0, std::min(step.width, step.height) - 1);
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    require(settings.decode.apply_exif, "tiles go by the upright image; turn apply_exif on");
    settings.step_for_batches = T::kName;
  }
  static int count_patches(const T& step, WorkingSample& sample) {
    return count(sample.width(), step.width, step) * count(sample.height(), step.height, step);
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    const int columns = count(sample.width(), step.width, step);
    const auto start = [&](int number, int length, int side) {
      return std::min(number * (side - step.overlap), std::max(length - side, 0));
    };
    sample.crop(start(sample.seed.patch % columns, sample.width(), step.width),
                start(sample.seed.patch / columns, sample.height(), step.height), step.width,
                step.height, step.fill);
  }

 private:
  static int count(int length, int side, const T& step) {
    return 1 + divide_up(std::max(length - side, 0), side - step.overlap);
  }
};

}  // namespace stoker
