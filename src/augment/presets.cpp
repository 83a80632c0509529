// The parameters are those of torchvision's reference recipes, of the DeiT, DINOv2, CLIP and Simple
// Baselines papers, of the models that others are named after, and of the usual trainers for YOLO,
// for segmentation and for video.

#include "augment/presets.h"

#include <array>

#include "augment/step.h"

namespace stoker {
namespace {

struct Preset {
  std::string_view name;
  Pipeline (*make)();
  /// Null if it takes no size.
  Pipeline (*make_at_size)(int);
};

constexpr std::array<Preset, 27> kPresets{{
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
    {"yolo-train", [] { return presets::yolo_train(); }, presets::yolo_train},
    {"yolo-eval", [] { return presets::yolo_eval(); }, presets::yolo_eval},
    {"segmentation-train", [] { return presets::segmentation_train(); },
     presets::segmentation_train},
    {"segmentation-eval", [] { return presets::segmentation_eval(); }, presets::segmentation_eval},
    {"pose-train", [] { return presets::pose_train(); }, presets::pose_train},
    {"pose-eval", [] { return presets::pose_eval(); }, presets::pose_eval},
    {"hrnet-train", [] { return presets::hrnet_train(); }, presets::hrnet_train},
    {"higherhrnet-train", [] { return presets::higherhrnet_train(); }, presets::higherhrnet_train},
    {"detr-train", presets::detr_train, nullptr},
    {"fairmot-train", [] { return presets::fairmot_train(); }, presets::fairmot_train},
    {"oriented-train", [] { return presets::oriented_train(); }, presets::oriented_train},
    {"video-train", [] { return presets::video_train(); }, presets::video_train},
    {"video-eval", [] { return presets::video_eval(); }, presets::video_eval},
    {"tracking-train", presets::tracking_train, nullptr},
    {"super-resolution-train", [] { return presets::super_resolution_train(); },
     presets::super_resolution_train},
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

Step drop_crowds() { return steps::DropBoxes{.flags = {"iscrowd"}}; }

int longest_side_for(int short_side) { return 4 * std::min(short_side, kMaxSide / 4); }

Step detr_sizes(const steps::RandomShortSide& resize) {
  using namespace steps;
  return OneOf{{{resize}, {RandomShortSide{{400, 500, 600}, kMaxSide}, RandomSizeCrop{}, resize}}};
}

Pipeline after_clip(const steps::Clip& clip, const Pipeline& for_images) {
  std::vector<Step> list = for_images.steps();
  list.insert(list.begin(), clip);
  return Pipeline(list);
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
  return Pipeline({ZoomOut{.fill = kDetectionMean}, IouCrop{}, HorizontalFlip{}, drop_crowds(),
                   Resize{size, size}, PhotometricDistort{.keep_fill = true}, Normalize{}});
}

Pipeline ssd_eval(int size) { return Pipeline({Resize{size, size}, Normalize{}}); }

Pipeline detection_multiscale() {
  return Pipeline({RandomShortSide{}, HorizontalFlip{}, drop_crowds(), PadToStride{}, Normalize{}});
}

Pipeline detection_lsj(int size) {
  return Pipeline({ScaleJitter{size, size}, FixedSizeCrop{size, size, kDetectionMean},
                   HorizontalFlip{}, drop_crowds(), Normalize{}});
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

Pipeline yolo_train(int size) {
  const int canvas = 2 * std::min(size, kMaxSide);
  return Pipeline({drop_crowds(), Mosaic{.width = canvas, .height = canvas},
                   RandomPerspective{size, size}, CopyPaste{.probability = 0},
                   MixUp{.probability = 0},
                   DropBoxes{.min_size = 2, .min_visible = 0.1, .max_aspect = 100},
                   HorizontalFlip{}, HsvGains{}, Normalize{{0}, {1}}});
}

Pipeline yolo_eval(int size) { return Pipeline({Letterbox{size, size}, Normalize{{0}, {1}}}); }

Pipeline segmentation_train(int size) {
  return Pipeline({RandomScale{.short_side = size, .max_size = longest_side_for(size)},
                   BalancedCrop{.width = size, .height = size, .pad = false}, HorizontalFlip{},
                   ColorJitter{{0.875, 1.125}, {0.5, 1.5}, {0.5, 1.5}, {-0.05, 0.05}, 0.5},
                   PadToStride{size}, FormatPadding{}, Normalize{}});
}

Pipeline segmentation_eval(int size) {
  return Pipeline(
      {ResizeShortSide{size, longest_side_for(size)}, PadToStride{}, FormatPadding{}, Normalize{}});
}

Pipeline pose_train(int size) {
  return Pipeline({drop_crowds(), EachBox{.min_keypoints = 1},
                   BoxCrop{.width = size - size / 4,
                           .height = size,
                           .scale = {0.7 * 1.25, 1.3 * 1.25},
                           .degrees = {-40, 40},
                           .turn_probability = 0.6},
                   HorizontalFlip{}, Normalize{}});
}

Pipeline pose_eval(int size) {
  return Pipeline({drop_crowds(), EachBox{.min_keypoints = 1}, BoxCrop{size - size / 4, size},
                   FormatKeypoints{}, Normalize{}});
}

Pipeline hrnet_train(int size) {
  return Pipeline({drop_crowds(), EachBox{.min_keypoints = 1},
                   BoxCrop{.width = size - size / 4,
                           .height = size,
                           .scale = {0.5 * 1.25, 1.5 * 1.25},
                           .degrees = {-80, 80},
                           .turn_probability = 0.6,
                           .scale_deviation = 0.5 * 1.25,
                           .degrees_deviation = 40,
                           .half_body = 0.3},
                   HorizontalFlip{}, FormatKeypoints{}, KeypointHeatmaps{}, Normalize{}});
}

Pipeline higherhrnet_train(int size) {
  return Pipeline({drop_crowds(), RandomTurnedCrop{size, size}, HorizontalFlip{}, TaggedHeatmaps{},
                   Normalize{}});
}

Pipeline detr_train() {
  return Pipeline({HorizontalFlip{}, detr_sizes({}), drop_crowds(),
                   FormatBoxes{.format = BoxFormat::Cxcywh, .normalized = true},
                   FormatPadding{.pixel_mask = true}, Normalize{}});
}

// The warp centres the picture and fills around it, and so does the letterbox's padding too.
Pipeline fairmot_train(int size) {
  const int height = std::max(std::min(size, kMaxSide) * 19 / 34, 1);
  return Pipeline(
      {ResizeToFit{size, height}, HsvGains{{0, 0}, {0.5, 1.5}, {0.5, 1.5}},
       RandomPerspective{.width = size,
                         .height = height,
                         .degrees = {-5, 5},
                         .shear = {-2, 2},
                         .scale = {0.5, 1.2},
                         .fill = {128, 128, 128}},
       DropBoxes{.min_size = 4, .flags = {"iscrowd"}, .min_visible = 0.1, .max_aspect = 10},
       HorizontalFlip{},
       FormatBoxes{.format = BoxFormat::Cxcywh, .normalized = true, .clip = false},
       CenterHeatmaps{}, Normalize{{0}, {1}}});
}

Pipeline oriented_train(int size) {
  return Pipeline({Tiles{size, size, std::min(size, kMaxSide) * 200 / 1024},
                   DropBoxes{.min_visible = 0.7}, HorizontalFlip{}, RandomQuarterTurn{},
                   Normalize{}});
}

Pipeline video_train(int size) { return after_clip({}, imagenet_train(size)); }

Pipeline video_eval(int size) { return after_clip({.random = false}, imagenet_eval(size)); }

Pipeline tracking_train() {
  return Pipeline(
      {Clip{.length = 2, .stride = 1, .max_stride = 10, .count = 0}, HorizontalFlip{},
       detr_sizes({{608, 640, 672, 704, 736, 768, 800, 832, 864, 896, 928, 960, 992}, 1536}),
       drop_crowds(), FormatPadding{.pixel_mask = true}, Normalize{}});
}

Pipeline super_resolution_train(int size) {
  return Pipeline({RandomCrop{.width = size, .height = size, .pad_if_needed = false},
                   HorizontalFlip{}, RandomQuarterTurn{}});
}

std::vector<std::string> names() {
  std::vector<std::string> all;
  all.reserve(kPresets.size());
  for (const Preset& preset : kPresets) all.emplace_back(preset.name);
  return all;
}

}  // namespace presets
}  // namespace stoker
