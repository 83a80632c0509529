#pragma once

#include "batch/batch_spec.h"

namespace stoker {

/// A batch's images as steps::FormatPatches has them. They are allocated at once, and cut row by
/// row.
class PatchTensors {
 public:
  /// Throws UsageError if the pipeline also delivers what has no patches.
  static void check(const BoundPipeline& pipeline);

  PatchTensors() = default;
  /// Gives a batch that has its placements its images, unwritten, and the fields that describe
  /// them. `step` and `spec` must outlive it. Throws UsageError if an image is not made of whole
  /// patches.
  PatchTensors(const steps::FormatPatches& step, const BatchSpec& spec, Batch& batch);

  /// Writes one sample's patches. Threads may cut different rows at once.
  void cut(std::size_t row, const Canvas& image, Scratch<std::uint8_t>& spare) const;

 private:
  /// Calls `visit(number, row, column)` for each patch of an image of this size, in their order.
  template <class Visit>
  void for_each_patch(int width, int height, const Visit& visit) const;
  void add_coordinates(const Allocator& allocator, Batch& batch) const;

  const steps::FormatPatches* step_ = nullptr;
  const Output* output_ = nullptr;
  Tensor patches_;
  /// The number of each row's first patch, and then the number of all. Both count the padding.
  std::vector<std::int64_t> starts_;
};

}  // namespace stoker
