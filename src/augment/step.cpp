#include "augment/step.h"

#include <type_traits>

#include "augment/steps/crop.h"
#include "augment/steps/flip.h"
#include "augment/steps/normalize.h"
#include "augment/steps/resize.h"

namespace stoker {
namespace {

template <class T>
class TypedStep final : public Step::Impl {
 public:
  using Traits = StepTraits<T>;

  explicit TypedStep(T step) : step_(std::move(step)) {
    try {
      Traits::check(step_);
    } catch (const UsageError& error) {
      throw UsageError(cat(Traits::kName, ": ", error.what()));
    }
  }

  std::string_view name() const override { return Traits::kName; }
  void describe(Parameters& out) const override {
    T copy = step_;
    Traits::visit(copy, out);
  }
  void plan(Plan& plan, Random& random) const override { Traits::plan(step_, plan, random); }
  bool fixes_size(bool before) const override { return Traits::fixes_size(before); }
  const steps::Normalize* normalize() const override {
    if constexpr (std::is_same_v<T, steps::Normalize>) return &step_;
    return nullptr;
  }

 private:
  T step_;
};

template <class T>
std::shared_ptr<const Step::Impl> wrap(const T& step) {
  return std::make_shared<TypedStep<T>>(step);
}

struct Entry {
  std::string_view name;
  Step (*read)(Parameters&);
};

template <class T>
constexpr Entry entry() {
  return {StepTraits<T>::kName, [](Parameters& in) {
            T step;
            StepTraits<T>::visit(step, in);
            return Step(step);
          }};
}

constexpr std::array kSteps{
    entry<steps::RandomResizedCrop>(), entry<steps::Resize>(),
    entry<steps::ResizeShortSide>(),   entry<steps::CenterCrop>(),
    entry<steps::HorizontalFlip>(),    entry<steps::Normalize>(),
};

}  // namespace

Step::Step(const steps::RandomResizedCrop& step) : impl_(wrap(step)) {}
Step::Step(const steps::Resize& step) : impl_(wrap(step)) {}
Step::Step(const steps::ResizeShortSide& step) : impl_(wrap(step)) {}
Step::Step(const steps::CenterCrop& step) : impl_(wrap(step)) {}
Step::Step(const steps::HorizontalFlip& step) : impl_(wrap(step)) {}
Step::Step(const steps::Normalize& step) : impl_(wrap(step)) {}

Step make_step(std::string_view name, Parameters& in) {
  std::vector<std::string_view> known;
  for (const Entry& step : kSteps) {
    if (step.name == name) return step.read(in);
    known.push_back(step.name);
  }
  throw UsageError(cat("'", name, "' is not a step; the steps are ", join(known)));
}

void plan_sample(const Pipeline& pipeline, const Draw& draw, Plan& plan) {
  std::uint64_t number = 0;
  for (const Step& step : pipeline.steps()) {
    Random random{draw.seed, draw.epoch, draw.position, number++};
    step.impl().plan(plan, random);
  }
  check_image_size(plan.x.size, plan.y.size);
}

bool fixes_size(const Pipeline& pipeline) {
  bool fixed = false;
  for (const Step& step : pipeline.steps()) fixed = step.impl().fixes_size(fixed);
  return fixed;
}

}  // namespace stoker
