#pragma once

// The steps that ask for heatmaps, which batch/heatmap_tensors draws.

#include "augment/step.h"
#include "record/schema_rules.h"

namespace stoker {

struct AsksForHeatmaps {
  static constexpr StepKind kKind = StepKind::Batch;

  static void ask(const auto& step, const char* field, PipelineSettings& settings) {
    require_column(settings.schema, field);
    require(settings.heatmaps.index() == 0 && settings.schema.find("heatmaps") == nullptr,
            "the batch has heatmaps already; leave this step out");
    settings.heatmaps = step;
    settings.step_for_batches = step.kName;
  }
};

template <>
struct StepTraits<steps::KeypointHeatmaps> : AsksForHeatmaps {
  using T = steps::KeypointHeatmaps;
  static Parameters parameters(T& step) {
    return {{"stride", &step.stride}, {"sigma", &step.sigma}};
  }
  static void check(const T& step) {
    require_within("stride", step.stride, 1, 4096);
    require_within("sigma", step.sigma, 0.1, 1000);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    ask(step, fields::kKeypoints, settings);
  }
};

template <>
struct StepTraits<steps::TaggedHeatmaps> : AsksForHeatmaps {
  using T = steps::TaggedHeatmaps;
  static Parameters parameters(T& step) {
    return {{"strides", &step.strides}, {"sigma", &step.sigma}, {"max_boxes", &step.max_boxes}};
  }
  static void check(const T& step) {
    require(!step.strides.empty(), "strides must not be empty");
    for (const int stride : step.strides) require_within("each stride", stride, 1, 4096);
    require_within("sigma", step.sigma, 0.1, 1000);
    require_within("max_boxes", step.max_boxes, 1, 1 << 16);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    ask(step, fields::kKeypoints, settings);
  }
};

template <>
struct StepTraits<steps::CenterHeatmaps> : AsksForHeatmaps {
  using T = steps::CenterHeatmaps;
  static Parameters parameters(T& step) {
    return {{"stride", &step.stride}, {"max_boxes", &step.max_boxes}, {"classes", &step.classes}};
  }
  static void check(const T& step) {
    require_within("stride", step.stride, 1, 4096);
    require_within("max_boxes", step.max_boxes, 1, 1 << 16);
    require_within("classes", step.classes, 0, 1 << 16);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    ask(step, fields::kBoxes, settings);
  }
};

}  // namespace stoker
