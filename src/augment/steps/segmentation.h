#pragma once

// The steps that look at the segmentation.

#include "augment/step.h"
#include "base/wording.h"
#include "image/annotations.h"

namespace stoker {

template <>
struct StepTraits<steps::BalancedCrop> {
  using T = steps::BalancedCrop;
  static constexpr bool kGoesByAnnotations = true;
  static constexpr StepKind kKind = StepKind::Geometry;
  static Parameters parameters(T& step) {
    return {{"width", &step.width},   {"height", &step.height}, {"max_share", &step.max_share},
            {"trials", &step.trials}, {"pad", &step.pad},       {"fill", &step.fill}};
  }
  static void check(const T& step) {
    require_within("max_share", step.max_share, 0, 1);
    require_within("trials", step.trials, 0, 1000);
  }
  static void configure(const T& step, PipelineSettings& settings) {
    if (settings.schema.find(fields::kSegmentation) == nullptr) {
      throw UsageError(cat("the records have no segmentation; pack them with ",
                           option_name("masks"), ", or choose other steps, such as random_crop"));
    }
    require_on_grid({step.width, step.height}, settings);
  }
  static CommonSize size(const T& step, CommonSize /*before*/) {
    return step.pad ? CommonSize({step.width, step.height}) : std::nullopt;
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const Rect window = sample.picture().whole().within({0, 0, step.width, step.height});
    const auto draw_area = [&] {
      const int left = random.between(0, sample.width() - window.width());
      return window.shifted(left, random.between(0, sample.height() - window.height()));
    };
    Rect area = draw_area();
    if (sample.record().has(fields::kSegmentation)) {
      // Of a far larger mask, only the parts that are tried are made.
      const bool is_small =
          1.0 * sample.width() * sample.height() <= 8.0 * step.width * step.height;
      if (is_small) sample.settle_masks();
      const auto counts_in = [&](const Rect& part) {
        if (is_small) return count_values(*segmentation_of(sample.record()), part);
        return count_values(sample.segmentation_in(part), window);
      };
      const int ignored = sample.settings().masks.segmentation_fill;
      for (int trial = 0; trial < step.trials && !is_balanced(step, counts_in(area), ignored);
           ++trial)
        area = draw_area();
    }
    sample.crop(area.left, area.top, step.pad ? step.width : area.width(),
                step.pad ? step.height : area.height(), step.fill);
  }

 private:
  static bool is_balanced(const T& step, const std::map<std::uint32_t, std::int64_t>& counts,
                          int ignored) {
    std::int64_t most = 0;
    std::int64_t all = 0;
    for (const auto& [value, count] : counts) {
      if (static_cast<int>(value) == ignored) continue;
      most = std::max(most, count);
      all += count;
    }
    return static_cast<double>(most) < step.max_share * static_cast<double>(all);
  }
};

template <>
struct StepTraits<steps::MapSegmentation> {
  using T = steps::MapSegmentation;
  static constexpr StepKind kKind = StepKind::Batch;
  static constexpr std::array<std::string_view, 4> kSchemes{"none", "reduce_zero_label",
                                                            "cityscapes", "binary"};
  static Parameters parameters(T& step) {
    return {{"scheme", Choice(step.scheme, kSchemes)},
            {"ignore", &step.ignore},
            {"replace", &step.replace}};
  }
  static void check(const T& step) {
    std::set<int> named(step.ignore.begin(), step.ignore.end());
    for (const auto& [stored, delivered] : step.replace) {
      if (!named.insert(stored).second)
        throw UsageError(cat("the stored value ", stored, " is named twice; name it once"));
    }
  }
  static void configure(const T& step, PipelineSettings& settings) {
    require_column(settings.schema, fields::kSegmentation);
    settings.segmentation_map.emplace(step);
  }
};

}  // namespace stoker
