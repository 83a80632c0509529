#pragma once

// The steps that hold other steps.

#include "augment/step.h"

namespace stoker {

struct HoldsSteps {
  static constexpr bool kTakesAnySamples = true;

  static bool all_plan(const std::vector<Step>& list) {
    return std::ranges::all_of(list, stoker::only_plans);
  }

  static void check_list(const std::vector<Step>& list, std::string_view holder) {
    for (const Step& inner : list) {
      if (impl_of(inner).is_setting() || kind_of(inner) == StepKind::SeveralSamples ||
          kind_of(inner) == StepKind::SeveralPatches || impl_of(inner).is_for_text())
        throw UsageError(
            cat(impl_of(inner).name(), " cannot be part of ", holder, "; move it out"));
    }
  }

  /// For steps that only some samples go through, so that the fields which they add are optional.
  static void configure_branch(const std::vector<Step>& list, PipelineSettings& settings) {
    std::vector<Field>& fields = settings.schema.fields;
    const std::size_t before = fields.size();
    for (const Step& inner : list) impl_of(inner).configure(settings);
    for (std::size_t i = before; i < fields.size(); ++i) fields[i].optional = true;
  }

  static void apply_list(const std::vector<Step>& list, WorkingSample& sample, Random& random) {
    for (const Step& inner : list) {
      Random own{random.bits()};
      impl_of(inner).apply(sample, own);
    }
  }
};

template <>
struct StepTraits<steps::Maybe> : HoldsSteps {
  using T = steps::Maybe;
  static constexpr StepKind kKind = StepKind::Pixels;
  static Parameters parameters(T& step) {
    return {{"steps", &step.steps},
            {"probability", &step.probability},
            {"until_epoch", &step.until_epoch}};
  }
  static void check(const T& step) {
    require(!step.steps.empty(), "there must be at least one step");
    check_list(step.steps, "it");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    configure_branch(step.steps, settings);
  }
  static bool only_plans(const T& step) { return all_plan(step.steps); }
  static CommonSize size(const T& step, CommonSize before) {
    return size_after(step.steps, before) == before ? before : std::nullopt;
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    apply_list(step.steps, sample, random);
  }
};

template <class T>
struct HoldsChoices : HoldsSteps {
  static constexpr StepKind kKind = StepKind::Pixels;
  static void check(const T& step) {
    require(!step.choices.empty(), "there must be at least one choice");
    for (const auto& choice : step.choices) check_list(choice, "a choice");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    for (const auto& choice : step.choices) configure_branch(choice, settings);
  }
  static bool only_plans(const T& step) { return std::ranges::all_of(step.choices, all_plan); }
};

template <>
struct StepTraits<steps::OneOf> : HoldsChoices<steps::OneOf> {
  using T = steps::OneOf;
  static Parameters parameters(T& step) {
    return {{"choices", &step.choices}, {"weights", &step.weights}};
  }
  static void check(const T& step) {
    HoldsChoices::check(step);
    require_weights(step.weights, step.choices.size());
  }
  static CommonSize size(const T& step, CommonSize before) {
    const CommonSize first = size_after(step.choices.front(), before);
    for (const auto& choice : step.choices) {
      if (size_after(choice, before) != first) return {};
    }
    return first;
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    const auto& choice = step.weights.empty() ? draw_one(random, step.choices)
                                              : step.choices[draw_by_weight(random, step.weights)];
    apply_list(choice, sample, random);
  }
};

template <>
struct StepTraits<steps::RandomOrder> : HoldsChoices<steps::RandomOrder> {
  using T = steps::RandomOrder;
  static Parameters parameters(T& step) { return {{"choices", &step.choices}}; }
  static CommonSize size(const T& step, CommonSize before) {
    const auto keeps_size = [&](const auto& choice) {
      return size_after(choice, before) == before;
    };
    return std::ranges::all_of(step.choices, keeps_size) ? before : std::nullopt;
  }
  static void apply(const T& step, WorkingSample& sample, Random& random) {
    std::vector<std::size_t> order(step.choices.size());
    draw_permutation(random, order);
    for (const std::size_t choice : order) apply_list(step.choices[choice], sample, random);
  }
};

template <>
struct StepTraits<steps::Views> : HoldsSteps {
  using T = steps::Views;
  static constexpr StepKind kKind = StepKind::SeveralViews;
  static Parameters parameters(T& step) { return {{"views", &step.views}}; }
  static void check(const T& step) {
    require(!step.views.empty(), "there must be at least one view");
    for (const auto& view : step.views) check_list(view, "a view");
  }
  static void configure(const T& step, PipelineSettings& settings) {
    for (const auto& view : step.views) {
      for (const Step& inner : view) impl_of(inner).configure(settings);
    }
  }
};

}  // namespace stoker
