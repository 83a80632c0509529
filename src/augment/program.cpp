#include "augment/program.h"

namespace stoker {
namespace {

/// Each step has a stream of its own, so that changing one leaves the others' draws alone.
void run_steps(std::span<const Step> list, std::uint64_t view, Draft& draft, const Draw& draw) {
  std::uint64_t number = view << 32;
  for (const Step& step : list) {
    if (impl_of(step).is_setting()) continue;
    Random random{draw.seed, draw.epoch, draw.position, number++};
    impl_of(step).apply(draft, random);
  }
  check_image_size(draft.width(), draft.height());
}

CommonSize size_after(std::span<const Step> list, CommonSize size) {
  for (const Step& step : list) size = impl_of(step).size(size);
  return size;
}

}  // namespace

Program::Program(Pipeline pipeline, const Schema& schema)
    : pipeline_(std::move(pipeline)), settings_{schema, pipeline_.decode()} {
  for (const Step& step : pipeline_.steps()) {
    impl_of(step).configure(settings_);
    if (views_ == nullptr) views_ = impl_of(step).as<steps::Views>();
  }
  const CommonSize shared = size_after(pipeline_.steps(), {});
  if (views_ == nullptr) {
    sizes_.push_back(shared);
    return;
  }
  for (const auto& view : views_->views) sizes_.push_back(size_after(view, shared));
}

void Program::run(Draft& draft, const Draw& draw) const {
  run_steps(pipeline_.steps(), 0, draft, draw);
}

void Program::run_for_partner(Draft& draft, const Draw& draw) const {
  const auto& all = pipeline_.steps();
  const auto mosaic =
      std::ranges::find_if(all, [](const Step& step) { return impl_of(step).as<steps::Mosaic>(); });
  run_steps({all.begin(), mosaic}, 0, draft, draw);
}

void Program::run_view(std::size_t view, Draft& draft, const Draw& draw) const {
  run_steps(views_->views[view], view + 1, draft, draw);
}

}  // namespace stoker
