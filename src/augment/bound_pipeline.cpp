#include "augment/bound_pipeline.h"

namespace stoker {
namespace {

/// Each step has a stream of its own, so that changing one leaves the others' draws alone.
void run_steps(std::span<const Step> list, std::uint64_t view, WorkingSample& sample,
               const SampleSeed& seed) {
  std::uint64_t number = view << 32;
  for (const Step& step : list) {
    if (impl_of(step).is_setting()) continue;
    Random random{seed.seed, seed.epoch, seed.position, number++};
    impl_of(step).apply(sample, random);
  }
  check_image_size(sample.width(), sample.height());
}

}  // namespace

BoundPipeline::BoundPipeline(Pipeline pipeline, const Schema& schema,
                             const std::vector<Size>& bucket_sizes)
    : pipeline_(std::move(pipeline)), settings_{schema, pipeline_.decode(), bucket_sizes} {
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

void BoundPipeline::run(WorkingSample& sample, const SampleSeed& seed) const {
  run_steps(pipeline_.steps(), 0, sample, seed);
}

void BoundPipeline::run_for_partner(WorkingSample& sample, const SampleSeed& seed) const {
  const auto& all = pipeline_.steps();
  const auto combining = std::ranges::find(all, StepKind::SeveralSamples, kind_of);
  run_steps({all.begin(), combining}, 0, sample, seed);
}

void BoundPipeline::run_view(std::size_t view, WorkingSample& sample,
                             const SampleSeed& seed) const {
  run_steps(views_->views[view], view + 1, sample, seed);
}

}  // namespace stoker
