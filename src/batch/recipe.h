#pragma once

#include "augment/output_format.h"
#include "augment/program.h"
#include "image/kernels/to_float.h"
#include "order/order.h"
#include "stoker/batch.h"
#include "stoker/dataset.h"

namespace stoker {

/// All that the batches of one loader have in common.
struct Recipe {
  /// Throws UsageError if the pieces do not fit together.
  Recipe(Dataset dataset, const Pipeline& pipeline, const LoaderOptions& options,
         Allocator allocator);

  const Settings& settings() const { return program.settings(); }

  Dataset dataset;
  Program program;
  Order::Impl order;
  Allocator allocator;
  DType dtype;
  Affine affine;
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
