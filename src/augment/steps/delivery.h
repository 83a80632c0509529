#pragma once

// The steps that others carry out: the assembly of a batch, or the conversion to floats.

#include <algorithm>
#include <cmath>

#include "augment/output_format.h"
#include "augment/step.h"
#include "record/field_kinds.h"
#include "record/schema_rules.h"

namespace stoker {

template <>
struct StepTraits<steps::Normalize> {
  using T = steps::Normalize;
  static constexpr StepKind kKind = StepKind::Normalization;
  static Parameters parameters(T& step) { return {{"mean", &step.mean}, {"std", &step.std}}; }
  static void check(const T& step) {
    for (const auto* values : {&step.mean, &step.std}) {
      require(!values->empty(), "mean and std need one value, or one for each channel");
    }
    require(std::ranges::all_of(step.mean, [](float x) { return std::isfinite(x); }),
            "mean must be finite");
    require(std::ranges::all_of(step.std, [](float x) { return x >= 1e-6F && std::isfinite(x); }),
            "std must be positive");
  }
};

template <>
struct StepTraits<steps::AngleColumn> {
  using T = steps::AngleColumn;
  static constexpr StepKind kKind = StepKind::Annotations;
  static Parameters parameters(T& step) {
    return {{"column", &step.column},
            {"mirror", &step.mirror},
            {"turn", &step.turn},
            {"wrap", &step.wrap}};
  }
  static void check(const T& step) {
    require(!step.column.empty(), "name a column");
    for (const double value : {step.mirror, step.turn})
      require_within("mirror and turn", value, -1e9, 1e9);
    require_within("wrap", step.wrap, -1e9, 1e9);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.columns.add(step, settings.schema);
  }
};

template <>
struct StepTraits<steps::SwapColumn> {
  using T = steps::SwapColumn;
  static constexpr StepKind kKind = StepKind::Annotations;
  static Parameters parameters(T& step) {
    return {{"column", &step.column}, {"values", &step.values}};
  }
  static void check(const T& step) {
    require(!step.column.empty(), "name a column");
    require(!step.values.empty() && step.values.size() % 2 == 0, "values must come in pairs");
    for (const std::string& value : step.values)
      require(std::ranges::count(step.values, value) == 1, "a value may stand only once");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.columns.add(step, settings.schema);
  }
};

template <>
struct StepTraits<steps::PlainColumn> {
  using T = steps::PlainColumn;
  static constexpr StepKind kKind = StepKind::Annotations;
  static Parameters parameters(T& step) { return {{"column", &step.column}}; }
  static void check(const T& step) { require(!step.column.empty(), "name a column"); }
  static void configure(const T& step, PipelineSettings& settings) {
    const Field& field = require_column(settings.schema, step.column);
    if (is_picture(field) || is_reserved_name(field.name))
      throw UsageError(cat("'", field.name, "' is built in or a layer, and so follows the steps"));
    settings.plain_columns.insert(field.name);
  }
};

template <>
struct StepTraits<steps::FormatLayer> {
  using T = steps::FormatLayer;
  static constexpr StepKind kKind = StepKind::Annotations;
  static constexpr std::array<std::string_view, 6> kFilters{"auto",     "image",   "nearest",
                                                            "bilinear", "bicubic", "lanczos"};
  static Parameters parameters(T& step) {
    return {{"layer", &step.layer},
            {"interpolation", Choice(step.interpolation, kFilters)},
            {"fill", &step.fill},
            {"color", &step.color}};
  }
  static void check(const T& step) {
    require(!step.layer.empty(), "name a layer");
    require_within("fill", step.fill.value_or(0), -3e38, 3e38);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    std::vector<std::string> names;
    for (PictureSettings& layer : std::span(settings.pictures).subspan(1)) {
      if (layer.name == step.layer) return layer.apply(step, settings.image_format());
      names.push_back(layer.name);
    }
    throw UsageError(cat("the records have no layer '", step.layer, "'; they have ",
                         names.empty() ? "none" : join(names)));
  }
};

template <>
struct StepTraits<steps::FormatBoxes> {
  using T = steps::FormatBoxes;
  static constexpr std::array<std::string_view, 2> kOrientedFormats{"corners", "cxcywha"};
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) {
    return {{"format", Choice(step.format, kBoxFormats)},
            {"normalized", &step.normalized},
            {"label_offset", &step.label_offset},
            {"flat", &step.flat},
            {"clip", &step.clip},
            {"oriented", Choice(step.oriented, kOrientedFormats)}};
  }
  static void configure(const T& step, PipelineSettings& settings) {
    require_column(settings.schema, fields::kBoxes);
    settings.boxes = step;
  }
};

template <>
struct StepTraits<steps::FormatMasks> {
  using T = steps::FormatMasks;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) {
    return {{"instances", &step.instances}, {"segmentation_fill", &step.segmentation_fill}};
  }
  static void configure(const T& step, PipelineSettings& settings) {
    require(settings.schema.find(fields::kMasks) != nullptr ||
                settings.schema.find(fields::kSegmentation) != nullptr,
            "the records have neither masks nor a segmentation; leave this step out");
    settings.masks.instances = step.instances;
    settings.masks.segmentation_fill =
        step.segmentation_fill.value_or(settings.masks.segmentation_fill);
    settings.masks.overrides_steps = step.segmentation_fill.has_value();
  }
};

template <>
struct StepTraits<steps::FormatKeypoints> {
  using T = steps::FormatKeypoints;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) { return {{"keep_outside", &step.keep_outside}}; }
  static void configure(const T& step, PipelineSettings& settings) {
    const auto has_points = [](const Field& field) {
      return motion_of(field.name) == Motion::Points;
    };
    if (std::ranges::none_of(settings.schema.fields, has_points))
      require_column(settings.schema, fields::kKeypoints);
    settings.keypoints = step;
  }
};

template <>
struct StepTraits<steps::FormatPadding> {
  using T = steps::FormatPadding;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) {
    return {{"after_normalize", &step.after_normalize}, {"pixel_mask", &step.pixel_mask}};
  }
  static void configure(const T& step, PipelineSettings& settings) { settings.padding = step; }
};

template <>
struct StepTraits<steps::PadToStride> {
  using T = steps::PadToStride;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) { return {{"stride", &step.stride}}; }
  static void check(const T& step) { require_within("stride", step.stride, 1, 4096); }
  static void configure(const T& step, PipelineSettings& settings) {
    require_on_grid({step.stride, step.stride}, settings);
    settings.stride = step.stride;
  }
};

template <>
struct StepTraits<steps::FormatPatches> {
  using T = steps::FormatPatches;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) {
    return {{"patch", &step.patch},
            {"packed", &step.packed},
            {"lengths", &step.lengths},
            {"merge", &step.merge},
            {"frames", &step.frames}};
  }
  static void check(const T& step) {
    require_within("patch", step.patch, 1, 4096);
    require_within("merge", step.merge, 1, 64);
    require_within("frames", step.frames, 1, 64);
    for (const int length : step.lengths) require_within("each length", length, 1, 1 << 20);
    require(step.packed ? step.lengths.empty() : step.frames == 1,
            "frames is for packed patches, and lengths for the others; leave one of them out");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    settings.patches = step;
    settings.step_for_batches = T::kName;
  }
};

template <>
struct StepTraits<steps::Mix> {
  using T = steps::Mix;
  static constexpr StepKind kKind = StepKind::Batch;
  static Parameters parameters(T& step) {
    return {{"mixup_alpha", &step.mixup_alpha},
            {"cutmix_alpha", &step.cutmix_alpha},
            {"classes", &step.classes},
            {"probability", &step.probability},
            {"label_smoothing", &step.label_smoothing},
            {"switch_probability", &step.switch_probability},
            {"until_epoch", &step.until_epoch},
            {"per_sample", &step.per_sample},
            {"cut_sides", &step.cut_sides}};
  }
  static void check(const T& step) {
    for (const double alpha : {step.mixup_alpha, step.cutmix_alpha}) {
      require(alpha == 0 || (alpha >= 1e-6 && alpha <= 1e6),
              "each alpha must be 0, or from 0.000001 to 1000000");
    }
    require(step.mixup_alpha + step.cutmix_alpha > 0, "one alpha must be above 0");
    require_within("label_smoothing", step.label_smoothing, 0, 1);
    require_within("switch_probability", step.switch_probability, 0, 1);
    require_within("cut_sides", step.cut_sides, 0, 1);
    require_within("classes", step.classes, 0, 1 << 24);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    require(settings.schema.find(fields::kLabel) != nullptr,
            "the records have no label to mix; leave this step out");
    require_plain_image(settings);
    require_no_layers(settings);
    settings.mix = step;
    settings.step_for_batches = T::kName;
  }
};

}  // namespace stoker
