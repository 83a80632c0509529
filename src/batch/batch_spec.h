#pragma once

#include "augment/bound_pipeline.h"
#include "augment/output_format.h"
#include "image/kernels/to_float.h"
#include "order/order.h"
#include "stoker/batch.h"
#include "stoker/dataset.h"

namespace stoker {

/// All that the batches of one loader have in common.
struct BatchSpec {
  /// Throws UsageError if the pieces do not fit together.
  BatchSpec(const Dataset& dataset, const Pipeline& steps, const LoaderOptions& options,
            Allocator allocator);
  /// For a loader whose order already stands.
  BatchSpec(Dataset dataset, const Pipeline& steps, const LoaderOptions& options,
            Allocator allocator, Order::Impl standing);

  const PipelineSettings& settings() const { return pipeline.settings(); }

  Dataset dataset;
  /// The pipeline as it was given. Copies of a spec share it, and it outlives `pipeline`.
  std::shared_ptr<const Pipeline> given_pipeline;
  BoundPipeline pipeline;
  Order::Impl order;
  Allocator allocator;
  DType dtype;
  ScaleAndBias scaling;
  bool interleaved;
  bool keep_records;
  bool skips;
  bool has_images;
  bool has_labels;
  /// Whether anything but the image and the label has to be taken out of the records.
  bool needs_records;
  bool needs_masks;
  /// For a Mix step.
  std::int64_t classes = 0;
};

}  // namespace stoker
