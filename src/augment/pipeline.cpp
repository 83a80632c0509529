#include "stoker/pipeline.h"

#include <array>

#include "augment/step.h"
#include "base/line_reader.h"

namespace stoker {
namespace {

struct Preset {
  std::string_view name;
  Pipeline (*make)();
};

constexpr std::array<Preset, 3> kPresets{{
    {"decode", presets::decode},
    {"imagenet-train", [] { return presets::imagenet_train(); }},
    {"imagenet-eval", [] { return presets::imagenet_eval(); }},
}};

}  // namespace

Pipeline::Pipeline(std::vector<Step> steps, const DecodeOptions& decode)
    : steps_(std::move(steps)), decode_(decode) {
  for (const Step& step : steps_) {
    require(!normalization_, "normalize must be the pipeline's last step");
    if (const auto* normalize = step.impl().normalize()) normalization_ = *normalize;
  }
  if (!normalization_) return;
  const std::size_t channels = decode.color == Color::Gray ? 1 : 3;
  for (auto* values : {&normalization_->mean, &normalization_->std}) {
    require(values->size() <= channels, "normalize: a gray image needs one mean and one std");
    values->resize(channels, float{values->front()});
  }
}

Pipeline Pipeline::open(const std::string& preset_or_path) {
  for (const Preset& preset : kPresets) {
    if (preset.name == preset_or_path) return preset.make();
  }
  std::error_code unreadable;
  if (!fs::is_regular_file(preset_or_path, unreadable)) {
    throw UsageError(cat("'", preset_or_path,
                         "' is neither a JSON file nor a preset; the presets are ",
                         join(presets::names())));
  }
  try {
    return from_json(read_text(preset_or_path));
  } catch (const UsageError& error) {
    throw UsageError(cat(preset_or_path, ": ", error.what()));
  }
}

Pipeline presets::decode() { return {}; }

Pipeline presets::imagenet_train(int size) {
  return Pipeline(
      {steps::RandomResizedCrop{size, size}, steps::HorizontalFlip{}, steps::Normalize{}});
}

Pipeline presets::imagenet_eval(int size) {
  const auto short_side = static_cast<int>(std::int64_t{size} * 256 / 224);
  return Pipeline(
      {steps::ResizeShortSide{short_side}, steps::CenterCrop{size, size}, steps::Normalize{}});
}

std::vector<std::string> presets::names() {
  std::vector<std::string> names;
  names.reserve(kPresets.size());
  for (const Preset& preset : kPresets) names.emplace_back(preset.name);
  return names;
}

}  // namespace stoker
