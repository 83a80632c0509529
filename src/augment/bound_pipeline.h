#pragma once

#include "augment/step.h"
#include "stoker/pipeline.h"

namespace stoker {

/// Names one sample's random choices.
struct SampleSeed {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
};

/// A pipeline made ready for one dataset.
class BoundPipeline {
 public:
  /// Throws UsageError if the steps do not fit the schema.
  BoundPipeline(Pipeline pipeline, const Schema& schema,
                const std::vector<Size>& bucket_sizes = {});

  const PipelineSettings& settings() const { return settings_; }
  /// Without a Views step there is one, which has no steps of its own.
  std::size_t views() const { return sizes_.size(); }
  bool has_views() const { return views_ != nullptr; }
  CommonSize size_of_view(std::size_t view) const { return sizes_[view]; }

  /// The steps that all views share.
  void run(WorkingSample& sample, const SampleSeed& seed) const;
  /// Those before the one that combines several samples.
  void run_for_partner(WorkingSample& sample, const SampleSeed& seed) const;
  void run_view(std::size_t view, WorkingSample& sample, const SampleSeed& seed) const;

 private:
  Pipeline pipeline_;
  PipelineSettings settings_;
  const steps::Views* views_ = nullptr;
  std::vector<CommonSize> sizes_;
};

}  // namespace stoker
