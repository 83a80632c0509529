#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/image.h"
#include "stoker/steps.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Says what happens to each image between its file and its place in a batch. It is an immutable
/// value. Consecutive crops, resizes, pads and flips fold into one region to decode and one
/// antialiased resample.
class Pipeline {
 public:
  /// Makes a pipeline that only decodes.
  Pipeline() = default;
  /// Throws UsageError if the steps do not fit together.
  explicit Pipeline(std::vector<Step> steps, const DecodeOptions& decode = {});
  /// These let a list of steps in braces, or a name for open(), stand wherever a Pipeline is
  /// wanted.
  Pipeline(std::initializer_list<Step> steps) : Pipeline(std::vector(steps)) {}
  template <std::convertible_to<std::string_view> Name>
  Pipeline(const Name& preset_or_path) : Pipeline(open(std::string(preset_or_path))) {}

  /// Takes a preset's name, such as "imagenet-train", or the path of a JSON description.
  static Pipeline open(const std::string& preset_or_path);
  static Pipeline from_json(std::string_view json);
  /// Throws UsageError if there is a Custom step.
  std::string to_json() const;

  /// Returns a copy with one more step, placed ahead of a closing Normalize. A Normalize, a
  /// setting of which there can be only one, or a second rule for a column's values replaces the
  /// one that was there.
  [[nodiscard]] Pipeline with(const Step& step) const;

  /// Returns a copy in which `change` has been called on each step of the type T, as in
  /// `with_changes<steps::Mosaic>([](auto& mosaic) { mosaic.until_epoch = 90; })`. It does not look
  /// into steps that hold others. Throws UsageError if there is no such step.
  template <class T, class Change>
  [[nodiscard]] Pipeline with_changes(const Change& change) const {
    return with_each_replaced(T::kName, [&change](const Step& step) {
      T changed = *step.as<T>();
      change(changed);
      return Step(changed);
    });
  }

  /// Returns a copy without the steps of the type T, as in `without<steps::Normalize>()`. It does
  /// not look into steps that hold others. Throws UsageError if there is no such step.
  template <class T>
  [[nodiscard]] Pipeline without() const {
    return with_each_replaced(T::kName, {});
  }

  /// A temporary pipeline gives copies of these three, which cannot dangle.
  const std::vector<Step>& steps() const& { return steps_; }
  std::vector<Step> steps() && { return steps_; }
  const DecodeOptions& decode() const& { return decode_; }
  DecodeOptions decode() && { return decode_; }
  /// Returns the closing Normalize step, if there is one, with a value for each channel in the
  /// order that the images have them.
  const std::optional<steps::Normalize>& normalization() const& { return normalization_; }
  std::optional<steps::Normalize> normalization() && { return normalization_; }

 private:
  /// Without `replace`, the steps are left out.
  Pipeline with_each_replaced(std::string_view name,
                              const std::function<Step(const Step&)>& replace) const;

  std::vector<Step> steps_;
  DecodeOptions decode_;
  std::optional<steps::Normalize> normalization_;
};

namespace presets {

/// "decode" gives the whole image at its own size.
Pipeline decode();
/// "imagenet-train" applies RandomResizedCrop, HorizontalFlip and Normalize.
Pipeline imagenet_train(int size = 224);
/// "imagenet-eval" resizes the short side to size * 256 / 224, then applies CenterCrop and
/// Normalize.
Pipeline imagenet_eval(int size = 224);

/// "imagenet-train-v2" adds TrivialAugmentWide, RandomErasing and Mix to imagenet_train().
Pipeline imagenet_train_v2(int size = 176);
/// "ssd-train" applies ZoomOut, IouCrop, HorizontalFlip, DropBoxes, Resize, PhotometricDistort and
/// Normalize.
Pipeline ssd_train(int size = 300);
/// "ssd-eval" applies Resize and Normalize.
Pipeline ssd_eval(int size = 300);
/// "detection-multiscale" applies RandomShortSide, HorizontalFlip, DropBoxes, PadToStride and
/// Normalize.
Pipeline detection_multiscale();
/// "detection-lsj" applies ScaleJitter, FixedSizeCrop, HorizontalFlip, DropBoxes and Normalize.
Pipeline detection_lsj(int size = 1024);

/// "deit-train" applies a bicubic RandomResizedCrop, HorizontalFlip, TimmAugment, RandomErasing,
/// Mix with smoothed labels, and Normalize.
Pipeline deit_train(int size = 224);
/// "dinov2-train" makes two large views and eight small ones, whose side is 7/16 of `size`.
Pipeline dinov2_train(int size = 224);
/// "clip-train" and "clip-eval" resize the short side bicubically, crop a square at random or in
/// the middle, and apply Normalize with CLIP's values.
Pipeline clip_train(int size = 224);
Pipeline clip_eval(int size = 224);

/// "yolo-train" applies Mosaic, RandomPerspective, DropBoxes, HsvGains, HorizontalFlip and a
/// Normalize that only divides by 255. It also holds CopyPaste and MixUp, with a probability of 0.
Pipeline yolo_train(int size = 640);
/// "yolo-eval" applies Letterbox and the same Normalize.
Pipeline yolo_eval(int size = 640);
/// "segmentation-train" applies RandomScale, BalancedCrop, HorizontalFlip, ColorJitter and
/// Normalize, and pads to `size` with 0.
Pipeline segmentation_train(int size = 512);
/// "segmentation-eval" resizes the short side to `size`, applies Normalize, and pads to a stride of
/// 32 with 0.
Pipeline segmentation_eval(int size = 512);
/// "pose-train" makes a sample of each person with keypoints, by BoxCrop with a random scale and
/// turn, HorizontalFlip and Normalize. `size` is the height, and the width is three quarters of it.
Pipeline pose_train(int size = 256);
/// "pose-eval" makes the same samples with no random change, and keeps the keypoints outside them.
Pipeline pose_eval(int size = 256);

/// "hrnet-train" is like "pose-train", with normal draws, half bodies and KeypointHeatmaps.
Pipeline hrnet_train(int size = 256);
/// "higherhrnet-train" applies RandomTurnedCrop, HorizontalFlip, TaggedHeatmaps and Normalize.
Pipeline higherhrnet_train(int size = 512);
/// "detr-train" flips, and draws the short side, for half of the samples after a RandomSizeCrop.
/// Boxes are shares in the form cxcywh, and the batch has a "pixel_mask".
Pipeline detr_train();
/// "fairmot-train" applies ResizeToFit, HsvGains, RandomPerspective, HorizontalFlip, CenterHeatmaps
/// and a Normalize that only divides by 255. Boxes are shares in the form cxcywh, and are not
/// clipped. `size` is the width, of which the height is 19/34.
Pipeline fairmot_train(int size = 1088);
/// "oriented-train" makes a sample of each tile of a large image, drops the boxes that lie less
/// than 70% in it, flips it, turns it by quarters and applies Normalize.
Pipeline oriented_train(int size = 1024);

/// "video-train" takes a Clip of 16 frames from each sequence, and then does as "imagenet-train".
Pipeline video_train(int size = 224);
/// "video-eval" takes the middle Clip, and then does as "imagenet-eval".
Pipeline video_eval(int size = 224);
/// "tracking-train" starts a Clip of two frames, up to 10 apart, at each frame. It moves them as
/// "detr-train" does, at MOTR's sizes. Boxes are corners in pixels.
Pipeline tracking_train();

/// "super-resolution-train" applies RandomCrop, HorizontalFlip and RandomQuarterTurn. `size` is the
/// side of the image's crop, and a smaller layer gets the same part of the scene.
Pipeline super_resolution_train(int size = 192);

/// Returns the names of all presets, as Pipeline::open() takes them.
std::vector<std::string> names();

}  // namespace presets
}  // namespace stoker
#pragma GCC visibility pop
