#pragma once

#include "augment/step.h"
#include "stoker/pipeline.h"

namespace stoker {

/// The seed of a sample's partner. It depends on no data, so that partners can be read ahead. Its
/// position also says which record the partner is.
SampleSeed partner_seed(const SampleSeed& seed, const Step& step, int number, int attempt);

/// A pipeline made ready for one dataset.
class BoundPipeline {
 public:
  /// Throws UsageError if the steps do not fit the schema.
  BoundPipeline(Pipeline pipeline, const Schema& schema,
                const std::vector<Size>& bucket_sizes = {});

  /// For a pipeline without a MapSegmentation step.
  void map_segmentation(SegmentationMap map) { settings_.segmentation_map = std::move(map); }

  const PipelineSettings& settings() const { return settings_; }
  const Step& step_at(std::size_t place) const { return pipeline_.steps()[place]; }
  /// Without a Views step there is one, which has no steps of its own.
  std::size_t views() const { return sizes_.size(); }
  /// Whether a sample may have partners.
  bool combines() const { return combines_; }
  bool has_views() const { return views_ != nullptr; }
  CommonSize size_of_view(std::size_t view) const { return sizes_[view]; }

  /// Runs the steps that all views share, or those of them that stand before `end`.
  void run(WorkingSample& sample, const SampleSeed& seed, std::size_t end = SIZE_MAX) const;
  /// Runs the steps up to the first that needs pixels, partners or the user's code. Returns false
  /// if that one may yet choose a crop without the pixels.
  bool plan(WorkingSample& sample, const SampleSeed& seed) const;
  void run_view(std::size_t view, WorkingSample& sample, const SampleSeed& seed) const;
  /// Gives the seed of each partner that run() will ask for, and of their own partners.
  void for_each_partner(const SampleSeed& seed, const std::function<void(const SampleSeed&)>& visit,
                        std::size_t end = SIZE_MAX) const;

  /// Describes the step that makes several samples of a record, with the steps that it depends on.
  /// It is empty if there is no such step.
  std::string describe_patches() const;
  /// How many samples that step makes of a record. The sample needs no pixels.
  int count_patches(WorkingSample& sample) const;

 private:
  std::span<const Step> steps_before(std::size_t end) const;
  std::size_t patch_step() const;

  Pipeline pipeline_;
  PipelineSettings settings_;
  const steps::Views* views_ = nullptr;
  bool combines_ = false;
  std::vector<CommonSize> sizes_;
};

}  // namespace stoker
