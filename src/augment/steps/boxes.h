#pragma once

// The steps that look at the boxes.

#include <algorithm>

#include "augment/step.h"
#include "image/annotations.h"

namespace stoker {

template <>
struct StepTraits<steps::IouCrop> {
  using T = steps::IouCrop;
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
      const auto shared = [&](int axis) {
        return std::max(std::min<double>(box[axis + 2], crop[axis + 2]) -
                            std::max<double>(box[axis], crop[axis]),
                        0.0);
      };
      const double both = shared(0) * shared(1);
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
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width}, {"height", &step.height}, {"scale", &step.scale},
            {"shift", &step.shift}, {"fill", &step.fill},     interpolation_of(step)};
  }
  static void check(const T& step) {
    require_within("scale", step.scale, 0.01, 16);
    require_within("shift", step.shift, 0, 1);
  }
  static void configure(const T& /*step*/, PipelineSettings& settings) {
    require_column(settings.schema, fields::kBoxes);
  }

  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto [x1, y1, x2, y2] = choose_box(sample, random);
    const double scale =
        draw(random, step.scale) * std::max((x2 - x1) / step.width, (y2 - y1) / step.height);
    const auto length = [&](int side) {
      return round_even(std::clamp<double>(side * scale, 1, 1 << 24));
    };
    const auto start = [&](double low, double high, int side) {
      return round_even((low + high - length(side)) / 2 +
                        (high - low) * random.uniform(-step.shift, step.shift));
    };
    const int left = start(x1, x2, step.width);
    sample.crop(left, start(y1, y2, step.height), length(step.width), length(step.height),
                step.fill);
    sample.resize(step.width, step.height, draw_filter(random, step.interpolation));
  }

 private:
  static Corners choose_box(WorkingSample& sample, Random& random) {
    clip_points(sample.record());
    const auto edges = box_edges(sample.record());
    const auto* keypoints = find_field<Array>(sample.record(), fields::kKeypoints);
    std::vector<std::size_t> with_area;
    std::vector<std::size_t> with_points;
    for (std::size_t i = 0; i < edges.size() / 4; ++i) {
      if (edges[4 * i + 2] <= edges[4 * i] || edges[4 * i + 3] <= edges[4 * i + 1]) continue;
      with_area.push_back(i);
      if (keypoints == nullptr) continue;
      const std::size_t values = 3 * keypoints->shape()[1];
      if (std::ranges::any_of(keypoints->values<float>().subspan(i * values, values),
                              [](float x) { return x != 0; })) {
        with_points.push_back(i);
      }
    }
    std::vector<bool> keep(edges.size() / 4);
    Corners box{0, 0, 1.0 * sample.width(), 1.0 * sample.height()};
    if (!with_area.empty()) {
      const std::size_t chosen = draw_one(random, with_points.empty() ? with_area : with_points);
      keep[chosen] = true;
      std::copy_n(&edges[4 * chosen], 4, box.begin());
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
            {"difficult", &step.difficult},
            {"crowd", &step.crowd},
            {"flags", &step.flags}};
  }
  static void check(const T& step) {
    require(step.min_size >= 0 && step.min_area >= 0, "min_size and min_area must not be negative");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    for (const std::string& flag : step.flags) {
      const Field& field = require_column(settings.schema, flag);
      if (!field.per_box || field.type != FieldType::Array || field.shape.size() != 1) {
        throw UsageError(cat("the column '", flag, "' does not hold one number per box"));
      }
    }
  }
  static void apply(const T& step, WorkingSample& sample, Random& /*random*/) {
    Record& record = sample.record();
    clip_points(record);
    const auto edges = box_edges(record);
    std::vector<bool> keep(edges.size() / 4);
    for (std::size_t i = 0; i < keep.size(); ++i) {
      const double width = edges[4 * i + 2] - edges[4 * i];
      const double height = edges[4 * i + 3] - edges[4 * i + 1];
      keep[i] = std::min(width, height) >= step.min_size && width * height >= step.min_area;
    }
    const auto drop_flagged = [&](std::string_view name) {
      const auto* flags = find_field<Array>(record, name);
      if (flags == nullptr || !sample.settings().schema.find(name)->per_box ||
          flags->size() != keep.size())
        return;
      for (std::size_t i = 0; i < keep.size(); ++i) keep[i] = keep[i] && flags->number(i) == 0;
    };
    if (step.difficult) drop_flagged("difficult");
    if (step.crowd) drop_flagged("iscrowd");
    std::ranges::for_each(step.flags, drop_flagged);
    sample.keep_boxes(keep);
  }
};

}  // namespace stoker
