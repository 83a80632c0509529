#include "stoker/pipeline.h"

#include <algorithm>
#include <set>
#include <typeindex>

#include "augment/presets.h"
#include "augment/step.h"
#include "storage/file.h"
#include "storage/url.h"
#include "text/line_reader.h"

namespace stoker {
namespace {

/// Whether such a step holds for the whole pipeline, so that a later one replaces it.
bool is_single_setting(StepKind kind) {
  return kind == StepKind::SeveralViews || kind == StepKind::Normalization ||
         kind == StepKind::Batch;
}

/// Whether `later` says again what `earlier` says, and so takes its place.
bool replaces(const Step& later, const Step& earlier) {
  if (impl_of(later).type() != impl_of(earlier).type()) return false;
  if (const auto* angle = later.as<steps::AngleColumn>())
    return angle->column == earlier.as<steps::AngleColumn>()->column;
  if (const auto* swap = later.as<steps::SwapColumn>()) {
    const auto& [column, values] = *earlier.as<steps::SwapColumn>();
    return swap->column == column &&
           std::ranges::find_first_of(values, swap->values) != values.end();
  }
  return is_single_setting(kind_of(later));
}

/// A loader counts a record's samples ahead of time, without its pixels and for all epochs.
void check_before_patches(std::span<const Step> before, std::string_view name) {
  int resizes = 0;
  for (const Step& step : before) {
    if (impl_of(step).is_setting() || step.as<steps::DropBoxes>() != nullptr) continue;
    const bool is_fixed_resize = step.as<steps::Resize>() != nullptr ||
                                 step.as<steps::ResizeShortSide>() != nullptr ||
                                 step.as<steps::ResizeToFit>() != nullptr;
    if (is_fixed_resize && ++resizes == 1) continue;
    throw UsageError(cat(impl_of(step).name(), " cannot come before ", name,
                         ", where only drop_boxes and one resize, resize_short_side or "
                         "resize_to_fit may stand; move it behind, or leave it out"));
  }
}

void check_order(const std::vector<Step>& list) {
  std::set<StepKind> kinds;
  std::set<std::type_index> types;
  for (const Step& step : list) {
    const Step::Impl& impl = impl_of(step);
    if (!impl.is_setting() || impl.kind() == StepKind::SeveralViews) {
      require(!kinds.contains(StepKind::Normalization),
              "normalize must be the last step that works on a sample");
      require(!kinds.contains(StepKind::SeveralViews),
              "only normalize may follow views; move the step into each view");
    }
    const bool spans_records = step.as<steps::Clip>() != nullptr ||
                               (impl.kind() == StepKind::SeveralPatches && impl.is_for_text());
    if (spans_records && &step != list.data())
      throw UsageError(cat(impl.name(), " must be the first step"));
    if (impl.kind() == StepKind::SeveralPatches)
      check_before_patches({list.data(), &step}, impl.name());
    const bool stands_once =
        is_single_setting(impl.kind()) || impl.kind() == StepKind::SeveralSamples;
    if (stands_once && types.contains(impl.type()))
      throw UsageError(cat("a pipeline takes only one ", impl.name()));
    kinds.insert(impl.kind());
    types.insert(impl.type());
  }
}

/// Gives it a value for each channel.
void fit_to_samples(const SampleFormat& samples, steps::Normalize& normalize) {
  for (auto* values : {&normalize.mean, &normalize.std}) {
    if (values->size() != 1 && std::ssize(*values) != samples.channels) {
      if (samples.channels == 1)
        throw UsageError("normalize: a gray image needs one mean and one std");
      throw UsageError(cat("normalize: mean and std need one value or ",
                           samples.channels == 3 ? "three" : cat(samples.channels)));
    }
    values->resize(samples.channels, float{values->front()});
  }
  const bool are_fractions =
      std::ranges::all_of(normalize.mean, [](float x) { return std::abs(x) <= 1; });
  if (samples.dtype() != DType::Float32 && !are_fractions) {
    throw UsageError(
        cat("normalize: mean must be within -1 to 1, since pixels are first divided by ",
            samples.white()));
  }
}

/// A step's values are for red, green and blue, as fills are. But recipes for BGR models quote
/// ImageNet's mean with blue first, and that cannot be meant in any other way.
void put_in_bgr_order(steps::Normalize& normalize) {
  const std::vector<float> imagenet = steps::Normalize{}.mean;
  const auto is_near = [](float a, float b) { return std::abs(a - b) < 0.005F; };
  if (std::equal(imagenet.rbegin(), imagenet.rend(), normalize.mean.begin(), is_near)) return;
  std::ranges::reverse(normalize.mean);
  std::ranges::reverse(normalize.std);
}

}  // namespace

Pipeline::Pipeline(std::vector<Step> steps, const DecodeOptions& decode)
    : steps_(std::move(steps)), decode_(decode) {
  check_order(steps_);
  for (const Step& step : steps_) {
    if (const auto* normalize = step.as<steps::Normalize>()) normalization_ = *normalize;
  }
  const SampleFormat samples = PictureFormat::of(decode).samples;
  if (!normalization_) return;
  fit_to_samples(samples, *normalization_);
  if (decode.color == Color::Bgr) put_in_bgr_order(*normalization_);
}

void add_step(const Step& step, std::vector<Step>& list) {
  const auto same =
      std::ranges::find_if(list, [&](const Step& other) { return replaces(step, other); });
  if (same != list.end()) {
    *same = step;
  } else {
    list.insert(std::ranges::find(list, StepKind::Normalization, kind_of), step);
  }
}

Pipeline Pipeline::with(const Step& step) const {
  std::vector<Step> list = steps_;
  add_step(step, list);
  return Pipeline(std::move(list), decode_);
}

Pipeline Pipeline::with_each_replaced(std::string_view name,
                                      const std::function<Step(const Step&)>& replace) const {
  return Pipeline(replace_each(steps_, name, replace), decode_);
}

Pipeline Pipeline::open(const std::string& preset_or_path) {
  if (auto preset = find_preset(preset_or_path)) return std::move(*preset);
  std::error_code unreadable;
  if (!fs::is_regular_file(preset_or_path, unreadable)) {
    throw UsageError(cat("'", shown(preset_or_path),
                         "' is neither a JSON file nor a preset; the presets are ",
                         join(presets::names())));
  }
  try {
    return from_json(read_text(preset_or_path));
  } catch (const UsageError& error) {
    throw UsageError(cat(preset_or_path, ": ", error.what()));
  }
}

}  // namespace stoker
