#pragma once

#include <mutex>
#include <vector>

#include "augment/renderer.h"
#include "augment/to_float.h"
#include "load/dataset_impl.h"
#include "stoker/loader.h"

namespace stoker {

/// What one thread reuses from sample to sample.
struct Workspace {
  RecordBuffer record;
  Renderer renderer;
  Scratch<std::uint8_t> pixels;
};

/// All that the batches of one loader have in common.
struct Recipe {
  /// Throws UsageError if the pieces do not fit together.
  Recipe(Dataset dataset, Pipeline pipeline, const SampleOptions& options, Allocator allocator);

  Dataset dataset;
  Pipeline pipeline;
  SampleOptions options;
  Allocator allocator;
  DType dtype;
  Affine affine;
  bool has_images;
  bool has_labels;
  /// Whether anything but the image and the label has to be taken out of the records.
  bool needs_records;
  bool fixed_size;
};

/// Makes one batch at a time from samples that several threads add.
class BatchBuilder {
 public:
  /// `recipe` must outlive it.
  explicit BatchBuilder(const Recipe& recipe) : recipe_(recipe) {}

  void begin(std::uint64_t epoch, std::size_t size);
  /// Thread-safe for different slots. `position` names the sample's random choices.
  void add(std::size_t slot, std::size_t index, std::uint64_t position, Workspace& workspace);
  /// After every slot has been added.
  Batch finish(Workspace& workspace);

 private:
  Plan add_image(std::size_t slot, const RecordView& view, std::uint64_t position,
                 Workspace& workspace);
  /// Where a slot's image goes. The first call allocates the tensor, at the canvas's size.
  std::uint8_t* image_slot(std::size_t slot, const Canvas& canvas);
  /// Has `draw` fill the canvas, and leaves the result in the slot, in the batch's dtype.
  template <class Draw>
  void deliver(std::size_t slot, Canvas canvas, Workspace& workspace, const Draw& draw);
  void pad_images(Workspace& workspace);

  const Recipe& recipe_;
  Batch batch_;
  std::mutex mutex_;
  std::vector<std::int64_t> labels_;
  std::vector<Record> records_;
  /// Images wait here while the batch's size is unknown.
  std::vector<Scratch<std::uint8_t>> waiting_;
  bool direct_ = false;
};

}  // namespace stoker
