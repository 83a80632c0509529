#pragma once

#include <vector>

#include "augment/pipeline_settings.h"
#include "stoker/batch.h"

namespace stoker {

/// The fields of a batch that are as large as its images: the masks, the segmentation and the pixel
/// mask. They are allocated at once, and painted row by row.
class MaskTensors {
 public:
  MaskTensors() = default;
  /// Adds the fields to a batch that has its images and its records, and leaves them unwritten.
  MaskTensors(const PipelineSettings& settings, const Allocator& allocator, Batch& batch);

  bool empty() const { return !instances_.data && !segmentation_.data && !pixel_mask_.data; }
  /// Writes all of one sample's values. Threads may paint different rows at once.
  void paint(std::size_t row, const Batch& batch) const;

 private:
  void paint_instances(std::size_t row, const Record& record) const;
  void paint_segmentation(std::size_t row, const Record& record) const;

  int width_ = 0;
  int height_ = 0;
  int ignore_value_ = 0;
  Tensor instances_;
  /// The first of each row's pictures in `instances_`, and then the number of all.
  std::vector<std::int64_t> first_instance_;
  Tensor segmentation_;
  Tensor pixel_mask_;
};

}  // namespace stoker
