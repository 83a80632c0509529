#pragma once

// The steps that look at the boxes.

#include <algorithm>

#include "augment/step.h"
#include "image/annotations.h"
#include "image/kernels/warp.h"

namespace stoker {

template <>
struct StepTraits<steps::IouCrop> {
  using T = steps::IouCrop;
  static constexpr bool kGoesByAnnotations = true;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"scale", &step.scale},
            {"ratio", &step.ratio},
            {"overlaps", &step.overlaps},
            {"trials", &step.trials}};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0.001, 1);
    require_within("ratio", step.ratio, 0.001, 1000);
    require(!step.overlaps.empty(), "overlaps must not be empty");
    for (const double overlap : step.overlaps) require_within("each overlap", overlap, 0, 1);
    require_within("trials", step.trials, 1, 1000);
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    note_change_of_boxes(settings);
  }
  static CommonSize size(const T& /*step*/, CommonSize /*before*/) { return {}; }

  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto edges = box_edges(sample.record());
    if (edges.empty()) return;
    // Without "no crop" among the overlaps, the search might never end.
    for (int round = 0; round < 100; ++round) {
      const double overlap = draw_one(random, step.overlaps);
      if (overlap >= 1) return;
      for (int trial = 0; trial < step.trials; ++trial) {
        const auto width = static_cast<int>(sample.width() * draw(random, step.scale));
        const auto height = static_cast<int>(sample.height() * draw(random, step.scale));
        if (width == 0 || width < step.ratio[0] * height || width > step.ratio[1] * height)
          continue;
        const auto left = static_cast<int>((sample.width() - width) * random.uniform());
        const auto top = static_cast<int>((sample.height() - height) * random.uniform());
        const Corners crop{1.0 * left, 1.0 * top, 1.0 * left + width, 1.0 * top + height};
        if (best_overlap(edges, crop) < overlap) continue;

        std::vector<bool> keep(edges.size() / 4);
        for (std::size_t i = 0; i < keep.size(); ++i) keep[i] = holds_center(crop, &edges[4 * i]);
        sample.keep_boxes(keep);
        return sample.crop(left, top, width, height);
      }
    }
  }

 private:
  static bool holds_center(const Corners& crop, const float* box) {
    const double x = (box[0] + box[2]) / 2;
    const double y = (box[1] + box[3]) / 2;
    return x > crop[0] && x < crop[2] && y > crop[1] && y < crop[3];
  }
  /// -1 if the crop holds no box's centre.
  static double best_overlap(std::span<const float> edges, const Corners& crop) {
    double best = -1;
    for (std::size_t i = 0; i < edges.size(); i += 4) {
      const float* box = &edges[i];
      if (!holds_center(crop, box)) continue;
      const double both = shared_area(box_at(edges, i / 4), crop);
      const double areas =
          (box[2] - box[0]) * (box[3] - box[1]) + (crop[2] - crop[0]) * (crop[3] - crop[1]);
      best = std::max(best, both / (areas - both));
    }
    return best;
  }
};

template <>
struct StepTraits<steps::BoxCrop> : GivesItsSize {
  using T = steps::BoxCrop;
  static constexpr bool kGoesByAnnotations = true;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},
            {"height", &step.height},
            {"scale", &step.scale},
            {"shift", &step.shift},
            {"fill", &step.fill},
            interpolation_of(step),
            {"degrees", &step.degrees},
            {"turn_probability", &step.turn_probability},
            {"scale_deviation", &step.scale_deviation},
            {"degrees_deviation", &step.degrees_deviation},
            {"half_body", &step.half_body},
            {"upper_keypoints", &step.upper_keypoints}};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0.01, 16);
    require_within("shift", step.shift, 0, 1);
    require_within("degrees", step.degrees, -360, 360);
    require_within("turn_probability", step.turn_probability, 0, 1);
    require_within("scale_deviation", step.scale_deviation, 0, 16);
    require_within("degrees_deviation", step.degrees_deviation, 0, 360);
    require_within("half_body", step.half_body, 0, 1);
    require_within("upper_keypoints", step.upper_keypoints, 0, 65535);
    if (step.degrees != steps::Range{}) require_for_warp(step.interpolation);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    note_change_of_boxes(settings);
    if (step.half_body > 0) require_column(settings.schema, fields::kKeypoints);
  }

  static void apply(const T& step, WorkingSample& sample, Random& random) {
    Corners box = choose_box(sample, random);
    if (step.half_body > 0) box = half_of_body(step, sample.record(), random).value_or(box);
    const double scale = draw_around(random, step.scale, step.scale_deviation) *
                         std::max((box[2] - box[0]) / step.width, (box[3] - box[1]) / step.height);
    const bool turns = step.degrees != steps::Range{} && random.chance(step.turn_probability);
    const double degrees = turns ? draw_around(random, step.degrees, step.degrees_deviation) : 0;
    // A crop that is to be turned takes in all that the turn brings into view.
    const Matrix turn = turn_scale_shear(degrees, 1, 0, 0);
    const Corners reach = turn.inverse().map(
        {-step.width / 2.0, -step.height / 2.0, step.width / 2.0, step.height / 2.0});
    const auto with_margin = [&](double half) { return 2 * static_cast<int>(half) + 4; };
    const Size size =
        turns ? Size{with_margin(reach[2]), with_margin(reach[3])} : Size{step.width, step.height};

    const auto length = [&](int side) {
      return round_even(std::clamp<double>(side * scale, 1, 1 << 24));
    };
    const auto start = [&](double low, double high, int side) {
      return round_even((low + high - length(side)) / 2 +
                        (high - low) * random.uniform(-step.shift, step.shift));
    };
    const int left = start(box[0], box[2], size.width);
    sample.crop(left, start(box[1], box[3], size.height), length(size.width), length(size.height),
                step.fill);
    const FilterShape filter = draw_filter(random, step.interpolation);
    sample.resize(size.width, size.height, filter);
    if (!turns) return;
    const Matrix matrix = Matrix::shift(-size.width / 2.0, -size.height / 2.0)
                              .then(turn)
                              .then(Matrix::shift(step.width / 2.0, step.height / 2.0));
    sample.warp(matrix, degrees, filter, step.fill, Size{step.width, step.height});
  }

 private:
  static double draw_around(Random& random, const steps::Range& range, double deviation) {
    if (deviation == 0) return draw(random, range);
    return std::clamp((range[0] + range[1]) / 2 + deviation * random.normal(), range[0], range[1]);
  }

  /// The record has one box, or none.
  static std::optional<Corners> half_of_body(const T& step, Record& record, Random& random) {
    // HRNet compares a normal draw with 0.5, and pads a half by 1.5 where a whole body gets 1.25.
    constexpr double kUpperShare = 0.6915;
    constexpr double kWider = 1.5 / 1.25;
    if (box_edges(record).empty() || !record.has(fields::kKeypoints) ||
        count_keypoints(record, 0) <= 8 || !random.chance(step.half_body))
      return std::nullopt;
    const auto points = record.get<Array>(fields::kKeypoints).values<float>();
    std::array<std::vector<std::size_t>, 2> halves;
    for (std::size_t i = 0; i < points.size(); i += 3) {
      if (points[i + 2] != 0)
        halves[std::cmp_less(i / 3, step.upper_keypoints) ? 0 : 1].push_back(i);
    }
    const bool is_upper =
        (random.chance(kUpperShare) && halves[0].size() > 2) || halves[1].size() <= 2;
    const std::vector<std::size_t>& half = halves[is_upper ? 0 : 1];
    Corners box{};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const auto place = [&](std::size_t i) { return points[i + axis]; };
      const auto [first, last] = std::ranges::minmax(half, {}, place);
      double mean = 0;
      for (const std::size_t i : half) mean += place(i) / static_cast<double>(half.size());
      box[axis] = mean - kWider * (place(last) - place(first)) / 2;
      box[axis + 2] = 2 * mean - box[axis];
    }
    return box[2] > box[0] || box[3] > box[1] ? std::optional(box) : std::nullopt;
  }

  static Corners choose_box(WorkingSample& sample, Random& random) {
    sample.clip_boxes();
    const auto edges = box_edges(sample.record());
    std::vector<std::size_t> with_area;
    std::vector<std::size_t> with_points;
    for (std::size_t i = 0; i < edges.size() / 4; ++i) {
      if (area_of(box_at(edges, i)) == 0) continue;
      with_area.push_back(i);
      if (count_keypoints(sample.record(), i) > 0) with_points.push_back(i);
    }
    std::vector<bool> keep(edges.size() / 4);
    Corners box{0, 0, 1.0 * sample.width(), 1.0 * sample.height()};
    if (!with_area.empty()) {
      const std::size_t chosen = draw_one(random, with_points.empty() ? with_area : with_points);
      keep[chosen] = true;
      box = box_at(edges, chosen);
    }
    sample.keep_boxes(keep);
    return box;
  }
};

template <>
struct StepTraits<steps::DropBoxes> {
  using T = steps::DropBoxes;
  static constexpr StepKind kKind = StepKind::Annotations;
  static Parameters parameters(T& step) {
    return {{"min_size", &step.min_size},
            {"min_area", &step.min_area},
            {"flags", &step.flags},
            {"min_visible", &step.min_visible},
            {"max_aspect", &step.max_aspect},
            {"restart_visible", &step.restart_visible},
            {"needs_boxes", &step.needs_boxes}};
  }
  static void check(const T& step) {
    require(step.min_size >= 0 && step.min_area >= 0, "min_size and min_area must not be negative");
    require_within("min_visible", step.min_visible, 0, 1);
    require(step.max_aspect == 0 || step.max_aspect >= 1, "max_aspect must be 0, or at least 1");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    if (!step.needs_boxes && settings.schema.find(fields::kBoxes) == nullptr) return;
    const bool only_clips = step.min_size == 0 && step.min_area == 0 && step.flags.empty() &&
                            step.min_visible == 0 && step.max_aspect == 0;
    if (!only_clips) note_change_of_boxes(settings);
    for (const std::string& flag : step.flags) {
      const bool may_lack = flag == "iscrowd" || flag == "difficult";
      if (may_lack && settings.schema.find(flag) == nullptr) continue;
      const Field& field = require_column(settings.schema, flag);
      if (!field.per_box || field.type != FieldType::Array ||
          (field.shape != Shape{-1} && field.shape != Shape{-1, 1})) {
        throw UsageError(cat("the column '", flag,
                             "' does not hold one number per box; write the dataset again with "
                             "that field per box, or take it out of flags"));
      }
    }
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    Record& record = sample.record();
    sample.clip_boxes();
    const std::span<const double> visible = sample.visible_shares();
    const auto edges = box_edges(record);
    std::vector<bool> keep(edges.size() / 4);
    for (std::size_t i = 0; i < keep.size(); ++i) {
      const double width = edges[4 * i + 2] - edges[4 * i];
      const double height = edges[4 * i + 3] - edges[4 * i + 1];
      const auto [shorter, longer] = std::minmax(width, height);
      keep[i] = shorter >= step.min_size && width * height >= step.min_area &&
                visible[i] >= step.min_visible &&
                (step.max_aspect == 0 || longer <= step.max_aspect * shorter);
    }
    for (const std::string& name : step.flags) {
      const auto* flags = find_field<Array>(record, name);
      if (flags == nullptr || flags->size() != keep.size()) continue;
      for (std::size_t i = 0; i < keep.size(); ++i) keep[i] = keep[i] && flags->number(i) == 0;
    }
    sample.keep_boxes(keep);
    if (step.restart_visible) sample.forget_visible_shares();
  }
};

}  // namespace stoker
