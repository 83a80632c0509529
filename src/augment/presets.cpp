// The parameters are those of torchvision's reference recipes.

#include "augment/presets.h"

#include <array>

namespace stoker {
namespace {

struct Preset {
  std::string_view name;
  Pipeline (*make)();
};

constexpr std::array<Preset, 8> kPresets{{
    {"decode", presets::decode},
    {"imagenet-train", [] { return presets::imagenet_train(); }},
    {"imagenet-train-v2", [] { return presets::imagenet_train_v2(); }},
    {"imagenet-eval", [] { return presets::imagenet_eval(); }},
    {"ssd-train", [] { return presets::ssd_train(); }},
    {"ssd-eval", [] { return presets::ssd_eval(); }},
    {"detection-multiscale", presets::detection_multiscale},
    {"detection-lsj", [] { return presets::detection_lsj(); }},
}};

constexpr steps::Fill kDetectionMean{123, 117, 104};

}  // namespace

std::optional<Pipeline> find_preset(std::string_view name) {
  for (const Preset& preset : kPresets) {
    if (preset.name == name) return preset.make();
  }
  return std::nullopt;
}

namespace presets {

using namespace steps;

Pipeline decode() { return {}; }

Pipeline imagenet_train(int size) {
  return Pipeline({RandomResizedCrop{size, size}, HorizontalFlip{}, Normalize{}});
}

Pipeline imagenet_train_v2(int size) {
  return Pipeline({RandomResizedCrop{size, size}, HorizontalFlip{},
                   TrivialAugmentWide{.interpolation = Interpolation::Bilinear},
                   RandomErasing{.probability = 0.1}, Mix{}, Normalize{}});
}

Pipeline imagenet_eval(int size) {
  const auto short_side = static_cast<int>(std::int64_t{size} * 256 / 224);
  return Pipeline({ResizeShortSide{short_side}, CenterCrop{size, size}, Normalize{}});
}

// The reference distorts the colours first. Doing that last lets the decoder skip what is cropped.
Pipeline ssd_train(int size) {
  return Pipeline({ZoomOut{.fill = kDetectionMean}, IouCrop{}, HorizontalFlip{},
                   DropBoxes{.crowd = true}, Resize{size, size},
                   PhotometricDistort{.keep_fill = true}, Normalize{}});
}

Pipeline ssd_eval(int size) { return Pipeline({Resize{size, size}, Normalize{}}); }

Pipeline detection_multiscale() {
  return Pipeline(
      {RandomShortSide{}, HorizontalFlip{}, DropBoxes{.crowd = true}, PadToStride{}, Normalize{}});
}

Pipeline detection_lsj(int size) {
  return Pipeline({ScaleJitter{size, size}, FixedSizeCrop{size, size, kDetectionMean},
                   HorizontalFlip{}, DropBoxes{.crowd = true}, Normalize{}});
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(kPresets.size());
  for (const Preset& preset : kPresets) all.emplace_back(preset.name);
  return all;
}

}  // namespace presets
}  // namespace stoker
