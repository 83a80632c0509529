#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/image.h"
#include "stoker/steps.h"

namespace stoker {

/// What happens to each image between its file and its place in a batch. An immutable value.
/// Crops, resizes and flips fold into one region to decode and one antialiased bilinear resample.
class Pipeline {
 public:
  /// Decodes and nothing else.
  Pipeline() = default;
  /// Throws UsageError if the steps do not fit together.
  explicit Pipeline(std::vector<Step> steps, const DecodeOptions& decode = {});

  /// A preset's name, such as "imagenet-train", or the path of a JSON description.
  static Pipeline open(const std::string& preset_or_path);
  static Pipeline from_json(std::string_view json);
  std::string to_json() const;

  const std::vector<Step>& steps() const { return steps_; }
  const DecodeOptions& decode() const { return decode_; }
  /// The closing Normalize step, if there is one, with a value for each channel.
  const std::optional<steps::Normalize>& normalization() const { return normalization_; }

 private:
  std::vector<Step> steps_;
  DecodeOptions decode_;
  std::optional<steps::Normalize> normalization_;
};

namespace presets {

/// "decode": the whole image at its own size.
Pipeline decode();
/// "imagenet-train": RandomResizedCrop, HorizontalFlip, Normalize.
Pipeline imagenet_train(int size = 224);
/// "imagenet-eval": the short side to size * 256 / 224, CenterCrop, Normalize.
Pipeline imagenet_eval(int size = 224);

std::vector<std::string> names();

}  // namespace presets
}  // namespace stoker
