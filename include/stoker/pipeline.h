#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/image.h"
#include "stoker/steps.h"

#pragma GCC visibility push(default)
namespace stoker {

/// What happens to each image between its file and its place in a batch. An immutable value.
/// Consecutive crops, resizes, pads and flips fold into one region to decode and one antialiased
/// bilinear resample.
class Pipeline {
 public:
  /// Decodes and nothing else.
  Pipeline() = default;
  /// Throws UsageError if the steps do not fit together.
  explicit Pipeline(std::vector<Step> steps, const DecodeOptions& decode = {});

  /// A preset's name, such as "imagenet-train", or the path of a JSON description.
  static Pipeline open(const std::string& preset_or_path);
  static Pipeline from_json(std::string_view json);
  /// Throws UsageError if there is a Custom step.
  std::string to_json() const;

  /// A copy with one more step, ahead of a closing Normalize. A Normalize, or a setting of which
  /// there can be only one, replaces the one before.
  Pipeline with(const Step& step) const;

  const std::vector<Step>& steps() const { return steps_; }
  const DecodeOptions& decode() const { return decode_; }
  /// The closing Normalize step, if there is one, with a value for each channel.
  const std::optional<steps::Normalize>& normalization() const { return normalization_; }
  /// What looked like a mistake in its JSON description. A loader passes these on as warnings.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  std::vector<Step> steps_;
  DecodeOptions decode_;
  std::optional<steps::Normalize> normalization_;
  std::vector<std::string> warnings_;
};

namespace presets {

/// "decode": the whole image at its own size.
Pipeline decode();
/// "imagenet-train": RandomResizedCrop, HorizontalFlip, Normalize.
Pipeline imagenet_train(int size = 224);
/// "imagenet-eval": the short side to size * 256 / 224, CenterCrop, Normalize.
Pipeline imagenet_eval(int size = 224);

/// "imagenet-train-v2": imagenet_train with TrivialAugmentWide, RandomErasing and Mix.
Pipeline imagenet_train_v2(int size = 176);
/// "ssd-train": ZoomOut, IouCrop, HorizontalFlip, DropBoxes, Resize, PhotometricDistort, Normalize.
Pipeline ssd_train(int size = 300);
/// "ssd-eval": Resize, Normalize.
Pipeline ssd_eval(int size = 300);
/// "detection-multiscale": RandomShortSide, HorizontalFlip, DropBoxes, PadToStride, Normalize.
Pipeline detection_multiscale();
/// "detection-lsj": ScaleJitter, FixedSizeCrop, HorizontalFlip, DropBoxes, Normalize.
Pipeline detection_lsj(int size = 1024);

std::vector<std::string> names();

}  // namespace presets
}  // namespace stoker
#pragma GCC visibility pop
