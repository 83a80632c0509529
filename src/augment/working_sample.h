#pragma once

#include <functional>

#include "augment/pipeline_settings.h"
#include "image/renderer.h"
#include "stoker/placement.h"

namespace stoker {

class WorkingSample;

/// Supplies other samples to a step that combines several.
class Partners {
 public:
  using Prepare = std::function<void(WorkingSample&)>;

  virtual ~Partners() = default;
  /// A random sample that has been through the steps before this one. `prepare` must do all that
  /// can fail on its data. It lasts until the next call.
  virtual WorkingSample& next_partner(Random& random, const Prepare& prepare) = 0;
};

/// One sample on its way through the steps. One per thread; it keeps its memory between samples.
///
/// Crops, resizes, pads and flips move boxes and keypoints at once, but only gather in a plan for
/// the pixels and masks. That plan is carried out when a step asks for pixels, or at the end.
class WorkingSample {
 public:
  /// The bytes and `settings` must last until the next open(). The record is left empty.
  void open(ByteSpan file, ByteSpan seek_index, const PipelineSettings& settings);
  /// Starts with no pixels, which is enough for steps that only plan.
  void start(const GeometryPlan& plan, const PipelineSettings& settings);
  /// Starts from where `other` is now, which must then stay as it is.
  void open(WorkingSample& other);

  int width() const { return plan_.x.size; }
  int height() const { return plan_.y.size; }
  Record& record() { return record_; }
  const PipelineSettings& settings() const { return *settings_; }
  Renderer& renderer() { return renderer_; }
  const GeometryPlan& plan() const { return plan_; }
  Placement placement() const;

  /// The rectangle may reach beyond the edges.
  void crop(int left, int top, int width, int height, const steps::Fill& fill = {});
  /// The same with any padding. Other than a constant one, that needs the pixels.
  void crop(int left, int top, int width, int height, const steps::Fill& fill,
            steps::PaddingMode mode);
  void resize(std::int64_t width, std::int64_t height, FilterShape filter);
  void flip_horizontally();
  void flip_vertically();
  /// `degrees` is the clockwise turn that `matrix` holds, for the declared columns.
  void warp(const Matrix& matrix, double degrees, FilterShape filter, const steps::Fill& fill);
  /// Removes the other boxes, with all that belongs to them.
  void keep_boxes(const std::vector<bool>& keep);

  /// Throws UsageError if a field that the schema lacks looks as if it had a row for each box.
  void require_no_loose_rows() const;
  /// Carries out the plan for the masks alone.
  void settle_masks();

  /// Carries out the plan. The pixels are planar RGB or grey, and may be changed in place.
  Canvas pixels();
  /// The same, but `change` first gets the image's pixels without any fill that is planned.
  void change_unfilled(const std::function<void(const Canvas&)>& change);
  /// Takes these pixels, of any size and layout, in place of its own.
  void replace(const Canvas& canvas);
  /// Says that the picture is no longer a plain part of the source.
  void mark_combined() { one_crop_ = false; }
  /// The fill as this sample's channels take it.
  steps::Fill color_of(const steps::Fill& fill) const;
  /// For a kernel's use within one step.
  Scratch<std::uint8_t>& scratch() { return scratch_; }

  /// Carries out the plan into `canvas`, which has this size and any layout. Then only the record
  /// and the placement are left.
  void finish(const Canvas& canvas);
  /// A canvas of this size, in the pipeline's colours, without memory.
  Canvas output(bool interleaved) const {
    return canvas_for(plan_, settings_->decode.color, interleaved);
  }

  /// Set by the caller before the steps run.
  Partners* partners = nullptr;

 private:
  bool folds_with_resize(int width, int height, FilterShape filter) const;
  void moved(const Matrix& matrix);
  void draw(const Canvas& canvas, const std::function<void(const Canvas&)>& change);
  void draw_padded(const Canvas& canvas, const std::function<void(const Canvas&)>& change);
  /// Planar memory that the present pixels do not use.
  Canvas spare(int width, int height);
  void adopt(const Canvas& canvas);

  const PipelineSettings* settings_ = nullptr;
  Renderer renderer_;
  Record record_;
  GeometryPlan plan_{1, 1};
  /// The part of that plan which the masks have yet to follow.
  GeometryPlan mask_plan_{1, 1};
  steps::Fill fill_{};
  /// The plan's source, if it is this sample's own memory.
  Canvas own_;

  int source_width_ = 0;
  int source_height_ = 0;
  Matrix transform_;
  bool one_crop_ = true;

  std::array<Scratch<std::uint8_t>, 2> memory_;
  std::size_t in_use_ = 0;
  Scratch<std::uint8_t> scratch_;
  std::array<std::vector<float>, 2> coverage_;
};

}  // namespace stoker
