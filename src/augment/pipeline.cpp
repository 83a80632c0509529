#include "stoker/pipeline.h"

#include <algorithm>
#include <set>

#include "augment/presets.h"
#include "augment/step.h"
#include "io/line_reader.h"

namespace stoker {
namespace {

void check_order(const std::vector<Step>& list) {
  using namespace steps;
  std::set<std::string_view> seen;
  for (const Step& step : list) {
    const Step::Impl& impl = impl_of(step);
    if (!impl.is_setting() || impl.name() == Views::kName) {
      require(!seen.contains(Normalize::kName),
              "normalize must be the last step that works on a sample");
      require(!seen.contains(Views::kName),
              "only normalize may follow views; move the step into each view");
    }
    const bool repeats =
        impl.is_setting() ? impl.name().ends_with("_column") : impl.name() != Mosaic::kName;
    if (!seen.insert(impl.name()).second && !repeats)
      throw UsageError(cat("a pipeline takes only one ", impl.name()));
  }
}

}  // namespace

Pipeline::Pipeline(std::vector<Step> steps, const DecodeOptions& decode)
    : steps_(std::move(steps)), decode_(decode) {
  check_order(steps_);
  for (const Step& step : steps_) {
    if (const auto* normalize = impl_of(step).as<steps::Normalize>()) normalization_ = *normalize;
  }
  if (!normalization_) return;
  const std::size_t channels = decode.color == Color::Gray ? 1 : 3;
  for (auto* values : {&normalization_->mean, &normalization_->std}) {
    require(values->size() <= channels, "normalize: a gray image needs one mean and one std");
    values->resize(channels, float{values->front()});
  }
}

Pipeline Pipeline::with(const Step& step) const {
  std::vector<Step> list = steps_;
  const auto named = [&](std::string_view name) {
    return std::ranges::find(list, name, [](const Step& other) { return impl_of(other).name(); });
  };
  const auto same = named(impl_of(step).name());
  if (same != list.end() && impl_of(step).is_setting() &&
      !impl_of(step).name().ends_with("_column")) {
    *same = step;
  } else {
    list.insert(named(steps::Normalize::kName), step);
  }
  Pipeline extended(std::move(list), decode_);
  extended.warnings_ = warnings_;
  return extended;
}

Pipeline Pipeline::open(const std::string& preset_or_path) {
  if (auto preset = find_preset(preset_or_path)) return std::move(*preset);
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

}  // namespace stoker
