#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "batch/batch_spec.h"
#include "dataset/dataset_impl.h"

namespace stoker {

/// What a thread has done since its figures were last collected.
struct WorkCost {
  Duration read{};
  Duration decode{};
  Duration copy{};
  std::uint64_t bytes = 0;
};

/// Memory for a sample beyond this size is kept only while such samples go on coming.
constexpr std::size_t kLargeSampleBytes = std::size_t{48} << 20;

/// What one thread reuses from sample to sample.
class Workspace {
 public:
  struct SampleMemory {
    RecordBuffer record;
    WorkingSample sample;
  };
  SampleMemory own;
  /// For a view, or a partner in a mosaic.
  SampleMemory other;
  Scratch<std::uint8_t> pixels;
  WorkCost cost;

  /// Notes a record or a picture of this size in the present sample.
  void note_size(std::size_t bytes) {
    present_ = std::max(present_, bytes);
    largest_ = std::max(largest_, bytes);
  }
  /// Frees the memory of a large sample if the one just made was far smaller.
  void end_sample() {
    if (is_large() && present_ < largest_ / 4) release();
    present_ = 0;
  }
  bool is_large() const { return largest_ > kLargeSampleBytes; }
  void release() {
    own = {};
    other = {};
    pixels = {};
    largest_ = 0;
  }

 private:
  std::size_t present_ = 0;
  std::size_t largest_ = 0;
};

struct Skipped {
  std::size_t index;
  std::string message;
};

/// Makes one batch at a time from samples that several threads add.
class BatchBuilder {
 public:
  /// `spec` must outlive it.
  explicit BatchBuilder(const BatchSpec& spec) : spec_(spec) {}

  void begin(std::uint64_t epoch, std::size_t size);
  /// Thread-safe for different slots. `position` names the sample's random choices.
  void add(std::size_t slot, std::size_t index, std::uint64_t position, Workspace& workspace);
  /// After every slot has been added.
  Batch finish(Workspace& workspace);
  /// The damaged records of the batch last finished.
  const std::vector<Skipped>& skipped() const { return skipped_; }

 private:
  class OtherSamples;
  struct Slot {
    std::size_t index = 0;
    std::string key;
    std::uint64_t position = 0;
    bool filled = false;
    std::int64_t label = -1;
    Placement placement;
    Record record;
    std::vector<Skipped> skipped;
    /// By view: where an image waits while its batch's size is unknown, or its partner unfinished.
    std::vector<Scratch<std::uint8_t>> memory;
    std::vector<Canvas> waiting;
  };

  /// Reads a record and opens its image, if it has one, then calls `use`.
  template <class Use>
  void open(std::size_t index, Workspace::SampleMemory& memory, Workspace& workspace,
            const Use& use) const;
  void fill(std::size_t slot, Workspace& workspace);
  void draw_view(std::size_t slot, std::size_t view, WorkingSample& sample, Workspace& workspace);
  bool is_direct(std::size_t view) const;
  /// The view's tensor. The first call allocates it, at the canvas's size.
  Tensor& images(std::size_t view, const Canvas& canvas);
  /// Has `draw` fill the canvas, and leaves the result in the slot, in the batch's dtype.
  template <class SampleSeed>
  void deliver(std::size_t slot, std::size_t view, Canvas canvas, Workspace& workspace,
               const SampleSeed& draw);
  Batch assemble(Workspace& workspace);
  /// For each of the filled slots, the place among them of the one to mix it with.
  std::vector<std::size_t> mix_partners(const std::vector<std::size_t>& filled) const;
  void finish_view(std::size_t view, const std::vector<std::size_t>& filled, Workspace& workspace,
                   Batch& batch);

  const BatchSpec& spec_;
  std::uint64_t epoch_ = 0;
  std::vector<Slot> slots_;
  std::mutex mutex_;
  std::vector<Tensor> views_;
  std::vector<Skipped> skipped_;
};

}  // namespace stoker
