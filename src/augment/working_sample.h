#pragma once

#include <functional>

#include "augment/pipeline_settings.h"
#include "image/picture.h"
#include "stoker/placement.h"

namespace stoker {

class WorkingSample;

/// Names one sample's random choices.
struct SampleSeed {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  std::uint64_t position = 0;
  /// The position at which its batch starts, over all ranks.
  std::uint64_t batch = 0;
  /// Which of its record's samples it is.
  int part = 0;
};

/// Supplies other samples to a step that combines several.
class Partners {
 public:
  using Prepare = std::function<void(WorkingSample&)>;

  virtual ~Partners() = default;
  /// The partner of this number for the step that `sample` is in. It has been through the steps
  /// before that one and through `prepare`, and lasts until the batch's sample is made.
  virtual WorkingSample& partner_of(const WorkingSample& sample, int number,
                                    const Prepare& prepare) = 0;
};

/// One sample on its way through the steps. One per thread; it keeps its memory between samples.
///
/// A geometric step moves boxes and keypoints at once, but only adds to the plans for the pixels
/// and the masks. Those are carried out when a step asks for pixels, or at the end.
class WorkingSample {
 public:
  /// The bytes and `settings` must last until the next open(). The record is left empty.
  void open(ByteSpan file, ByteSpan seek_index, const PipelineSettings& settings);
  /// Starts with no pixels, which is enough for steps that only plan.
  void start(const GeometryPlan& plan, const PipelineSettings& settings);
  /// Starts from where `other` is now, which must then stay as it is.
  void open(WorkingSample& other);
  /// Just after opening, says that the image was of this size before it was packed.
  void set_original_size(Size size);

  int width() const { return picture_.width(); }
  int height() const { return picture_.height(); }
  Size stored_size() const { return stored_size_; }
  Record& record() { return record_; }
  const PipelineSettings& settings() const { return *settings_; }
  /// Whoever changes the picture alone must see to the annotations.
  Picture& picture() { return picture_; }
  Renderer& renderer() { return picture_.source().renderer(); }
  const GeometryPlan& plan() const { return picture_.source().plan(); }
  Placement placement() const;

  /// The rectangle may reach beyond the edges.
  void crop(int left, int top, int width, int height, const steps::Fill& fill = {});
  /// The same with any padding. Other than a constant one, that needs the pixels.
  void crop(int left, int top, int width, int height, const steps::Fill& fill,
            steps::PaddingMode mode);
  void resize(std::int64_t width, std::int64_t height, FilterShape filter);
  void flip_horizontally() { flip(false); }
  void flip_vertically() { flip(true); }
  /// `degrees` is the clockwise turn that `matrix` holds, for the declared columns. Without a size,
  /// the sample keeps its own.
  void warp(const Matrix& matrix, double degrees, FilterShape filter, const steps::Fill& fill,
            std::optional<Size> size = {});
  /// A warp that only scales and shifts, with the filter of a bilinear resize.
  void zoom(const Matrix& matrix, Size size, const steps::Fill& fill);
  /// As Picture::place_on_canvas().
  void place_on_canvas(Size canvas, int x, int y, const steps::Fill& fill);

  /// Ends the boxes at the edges, and makes keypoints beyond them absent.
  void clip_boxes();
  /// Removes the other boxes, with all that belongs to them.
  void keep_boxes(const std::vector<bool>& keep);
  /// For each box, the share of its area that has been neither cut off nor covered.
  std::span<double> visible_shares();
  void forget_visible_shares() { visible_.clear(); }
  /// Throws UsageError if a field that the schema lacks looks as if it had a row for each box.
  void require_no_loose_rows() const;

  WorkingSample& partner(int number, const Partners::Prepare& prepare) const {
    return partners->partner_of(*this, number, prepare);
  }
  /// These two take from a partner of this size.
  void add_boxes_of(WorkingSample& other);
  void overlay_segmentation(WorkingSample& other, const Mask& where);

  /// Carries out the plan for the masks alone.
  void settle_masks();
  /// Carries out the plans. The pixels are planar RGB or grey, and may be changed in place.
  /// `change_unfilled`, if it is set, first gets them without any padding that is planned.
  Canvas pixels(const ChangePixels& change_unfilled = {});
  /// Takes these pixels, of any size and layout, in place of its own.
  void replace(const Canvas& canvas);
  /// Says that the picture is no longer a plain part of the source.
  void mark_combined() { one_crop_ = false; }
  /// The fill as this sample's channels take it.
  steps::Fill color_of(const steps::Fill& fill) const;
  /// For a kernel's use within one step.
  Scratch<std::uint8_t>& scratch() { return scratch_; }

  /// Carries out the plans into `canvas`, which has this size and any layout. Then only the record
  /// and the placement are left.
  void finish(const Canvas& canvas);
  /// A canvas of this size, in the pipeline's colours, without memory.
  Canvas output(bool interleaved) const {
    return canvas_for({width(), height()}, settings_->decode.color, interleaved);
  }

  /// Set by the caller before the steps run.
  Partners* partners = nullptr;
  SampleSeed seed;
  /// The place in the pipeline of the step that is running.
  std::size_t step = 0;

 private:
  /// A warp that the masks have yet to follow, and their size before it.
  struct MaskWarp {
    Matrix matrix;
    Size source;
  };

  void begin(const PipelineSettings& settings);
  void flip(bool vertically);
  void crop_annotations(const Rect& area);
  void warp_annotations(const Matrix& matrix, double degrees, Size before);
  void moved(const Matrix& matrix);

  const PipelineSettings* settings_ = nullptr;
  Picture picture_;
  Record record_;
  /// It is shorter than the boxes until one of them has been looked at.
  std::vector<double> visible_;
  /// What the masks have yet to follow: the warp, and then the plan.
  std::optional<MaskWarp> mask_warp_;
  GeometryPlan mask_plan_{1, 1};

  Size stored_size_;
  Size source_size_;
  Matrix transform_;
  bool one_crop_ = true;
  Scratch<std::uint8_t> scratch_;
};

}  // namespace stoker
