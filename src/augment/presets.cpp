// The parameters are those of torchvision's reference recipes, and of the DeiT, DINOv2 and CLIP
// papers.

#include "augment/presets.h"

#include <array>

#include "base/errors.h"

namespace stoker {
namespace {

struct Preset {
  std::string_view name;
  Pipeline (*make)();
  /// Null if it takes no size.
  Pipeline (*make_at_size)(int);
};

constexpr std::array<Preset, 12> kPresets{{
    {"decode", presets::decode, nullptr},
    {"imagenet-train", [] { return presets::imagenet_train(); }, presets::imagenet_train},
    {"imagenet-train-v2", [] { return presets::imagenet_train_v2(); }, presets::imagenet_train_v2},
    {"imagenet-eval", [] { return presets::imagenet_eval(); }, presets::imagenet_eval},
    {"ssd-train", [] { return presets::ssd_train(); }, presets::ssd_train},
    {"ssd-eval", [] { return presets::ssd_eval(); }, presets::ssd_eval},
    {"detection-multiscale", presets::detection_multiscale, nullptr},
    {"detection-lsj", [] { return presets::detection_lsj(); }, presets::detection_lsj},
    {"deit-train", [] { return presets::deit_train(); }, presets::deit_train},
    {"dinov2-train", [] { return presets::dinov2_train(); }, presets::dinov2_train},
    {"clip-train", [] { return presets::clip_train(); }, presets::clip_train},
    {"clip-eval", [] { return presets::clip_eval(); }, presets::clip_eval},
}};

constexpr steps::Fill kDetectionMean{123, 117, 104};

std::vector<Step> dino_view(int size, const steps::Range& scale, double blur_probability) {
  using namespace steps;
  return {
      RandomResizedCrop{
          .width = size, .height = size, .scale = scale, .interpolation = Interpolation::Bicubic},
      HorizontalFlip{}, ColorJitter{{0.6, 1.4}, {0.6, 1.4}, {0.8, 1.2}, {-0.1, 0.1}, 0.8},
      Grayscale{0.2}, GaussianBlur{.kernel_size = 9, .probability = blur_probability}};
}

Pipeline clip_with(const Step& crop, int size) {
  using namespace steps;
  return Pipeline(
      {ResizeShortSide{.size = size, .interpolation = Interpolation::Bicubic}, crop,
       Normalize{{0.48145466F, 0.4578275F, 0.40821073F}, {0.26862954F, 0.26130258F, 0.27577711F}}});
}

}  // namespace

std::optional<Pipeline> find_preset(std::string_view name, std::optional<int> size) {
  for (const Preset& preset : kPresets) {
    if (preset.name != name) continue;
    if (!size) return preset.make();
    if (preset.make_at_size == nullptr)
      throw UsageError(cat("the preset '", name, "' takes no size; leave it out"));
    return preset.make_at_size(*size);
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

Pipeline deit_train(int size) {
  return Pipeline(
      {RandomResizedCrop{.width = size, .height = size, .interpolation = Interpolation::Bicubic},
       HorizontalFlip{}, TimmAugment{.interpolation = Interpolation::Bicubic},
       RandomErasing{.probability = 0.25,
                     .scale = {0.02, 1.0 / 3},
                     .ratio = {0.3, 1 / 0.3},
                     .mode = EraseMode::Pixel},
       Mix{.mixup_alpha = 0.8, .label_smoothing = 0.1}, Normalize{}});
}

Pipeline dinov2_train(int size) {
  Views views{{dino_view(size, {0.32, 1}, 1), dino_view(size, {0.32, 1}, 0.1)}};
  views.views[1].emplace_back(Solarize{.probability = 0.2});
  views.views.resize(10, dino_view(std::max(size * 7 / 16, 1), {0.05, 0.32}, 0.5));
  return Pipeline({views, Normalize{}});
}

Pipeline clip_train(int size) { return clip_with(RandomCrop{size, size}, size); }

Pipeline clip_eval(int size) { return clip_with(CenterCrop{size, size}, size); }

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(kPresets.size());
  for (const Preset& preset : kPresets) all.emplace_back(preset.name);
  return all;
}

}  // namespace presets
}  // namespace stoker
