#include "augment/step.h"

#include "augment/steps/affine.h"
#include "augment/steps/auto_augment.h"
#include "augment/steps/boxes.h"
#include "augment/steps/budget.h"
#include "augment/steps/color.h"
#include "augment/steps/combine.h"
#include "augment/steps/crop.h"
#include "augment/steps/custom.h"
#include "augment/steps/delivery.h"
#include "augment/steps/elastic.h"
#include "augment/steps/erase.h"
#include "augment/steps/flip.h"
#include "augment/steps/heatmaps.h"
#include "augment/steps/mosaic.h"
#include "augment/steps/nested.h"
#include "augment/steps/patches.h"
#include "augment/steps/resize.h"
#include "augment/steps/segmentation.h"
#include "augment/steps/timm_augment.h"
#include "augment/steps/tokens.h"
#include "augment/steps/tone.h"
#include "base/time_sheet.h"
#include "base/wording.h"

namespace stoker {
namespace {

template <class T>
constexpr bool kHasJson = requires(T step) { StepTraits<T>::parameters(step); };

template <class T>
auto prepare_step([[maybe_unused]] const T& step) {
  if constexpr (requires { &StepTraits<T>::prepare; }) {
    return StepTraits<T>::prepare(step);
  } else {
    return std::monostate{};
  }
}

template <class T>
class TypedStep final : public Step::Impl {
  using Traits = StepTraits<T>;
  static constexpr bool kApplies = requires { &Traits::apply; };
  static constexpr bool kPrepares = requires { &Traits::prepare; };
  static constexpr bool kHasProbability = requires(T step) { step.probability; };

 public:
  explicit TypedStep(T step) : step_(std::move(step)) {
    named([&] {
      if constexpr (kHasProbability) require_within("probability", step_.probability, 0, 1);
      if constexpr (requires { step_.width; }) settle_size();
      if constexpr (requires { step_.until_epoch; })
        require(step_.until_epoch.value_or(0) >= 0, "until_epoch must not be negative");
      if constexpr (requires { step_.fill[0]; }) {
        for (const int value : step_.fill) require_within("fill", value, 0, 255);
      }
      if constexpr (requires { Traits::check(step_); }) Traits::check(step_);
      prepared_ = prepare_step(step_);
    });
  }

  std::string_view name() const override { return T::kName; }
  StepKind kind() const override { return Traits::kKind; }
  const std::type_info& type() const override { return typeid(T); }
  void describe([[maybe_unused]] const UseParameters& use) const override {
    if constexpr (kHasJson<T>) {
      T copy = step_;
      use(Traits::parameters(copy));
    } else {
      throw UsageError(cat("a ", T::kName, " step has no JSON form"));
    }
  }
  bool is_setting() const override { return !kApplies; }
  bool is_for_text() const override {
    return requires { Traits::kIsForText; };
  }
  bool only_plans() const override {
    if constexpr (requires { Traits::only_plans(step_); }) return Traits::only_plans(step_);
    return !kApplies || (kind() != StepKind::Pixels && kind() != StepKind::SeveralSamples);
  }
  void configure(PipelineSettings& settings) const override {
    named([&] {
      if (may_happen()) settings.movement = std::max(settings.movement, movement());
      if (kind() == StepKind::SeveralSamples || requires { Traits::kGoesByAnnotations; })
        settings.step_for_one_frame = T::kName;
      if (needs_plain_image()) require_plain_image(settings);
      if (const CommonSize given = size(Size{settings.grid, settings.grid}))
        require_on_grid(*given, settings);
      if constexpr (requires { step_.padding_mode; }) {
        const auto is_scaled = [](const PictureSettings& layer) {
          return layer.scale.factor() != 1;
        };
        require(step_.padding_mode != steps::PaddingMode::Reflect ||
                    std::ranges::none_of(settings.pictures, is_scaled),
                "reflect would shift a layer of another scale against the image; use symmetric");
      }
      if constexpr (requires { step_.until_epoch; })
        settings.counts_epochs = settings.counts_epochs || step_.until_epoch;
      if constexpr (requires { &Traits::configure; }) Traits::configure(step_, settings);
    });
  }
  CommonSize size(CommonSize before) const override {
    if constexpr (requires { Traits::size(step_, before); }) return Traits::size(step_, before);
    return before;
  }
  void apply([[maybe_unused]] WorkingSample& sample,
             [[maybe_unused]] Random& random) const override {
    if constexpr (kHasProbability && !requires { Traits::kDrawsProbability; }) {
      if (!takes_place(step_, sample.seed.epoch, random)) return;
    }
    const Charged charged(T::kName);
    if constexpr (kApplies && requires { step_.segmentation_fill; }) {
      sample.segmentation_fill = step_.segmentation_fill;
    } else {
      sample.segmentation_fill.reset();
    }
    if constexpr (kPrepares) {
      Traits::apply(step_, prepared_, sample, random);
    } else if constexpr (kApplies) {
      Traits::apply(step_, sample, random);
    }
  }
  int count_partners([[maybe_unused]] std::uint64_t epoch,
                     [[maybe_unused]] Random random) const override {
    if constexpr (Traits::kKind == StepKind::SeveralSamples) {
      if (takes_place(step_, epoch, random)) return Traits::kPartners;
    }
    return 0;
  }
  int count_patches([[maybe_unused]] WorkingSample& sample) const override {
    if constexpr (requires { &Traits::count_patches; }) return Traits::count_patches(step_, sample);
    return 1;
  }
  const void* value() const override { return &step_; }

 private:
  void settle_size() {
    const bool has_width = step_.width != steps::kUnset;
    const bool has_height = step_.height != steps::kUnset;
    if (has_width != has_height && requires { Traits::kNeedsBothSides; }) {
      throw UsageError(cat("it has only a ", has_width ? "width" : "height",
                           "; give both sides, or use resize_short_side to keep the aspect ratio"));
    }
    if (!has_width) step_.width = has_height ? step_.height : T::kUsualSize.width;
    if (!has_height) step_.height = has_width ? step_.width : T::kUsualSize.height;
    require_size(step_.width, step_.height);
  }

  static constexpr Movement movement() {
    if constexpr (requires { Traits::kMovement; }) return Traits::kMovement;
    const bool moves =
        Traits::kKind == StepKind::Geometry || Traits::kKind == StepKind::SeveralSamples;
    return kApplies && moves ? Movement::Any : Movement::None;
  }

  bool may_happen() const {
    if constexpr (kHasProbability && !requires { Traits::kDrawsProbability; })
      return step_.probability > 0;
    return true;
  }

  bool needs_plain_image() const {
    return may_happen() && kind() == StepKind::Pixels && !requires { Traits::kTakesAnySamples; };
  }

  static void named(const std::function<void()>& work) {
    try {
      work();
    } catch (const UsageError& error) {
      throw UsageError(cat(T::kName, ": ", error.what()));
    }
  }

  T step_;
  decltype(prepare_step(std::declval<T>())) prepared_{};
};

struct StepEntry {
  std::string_view name;
  const std::type_info* type;
  const Step::Impl* (*copy)(const void* step);
  bool has_json;
  Step (*read)(const UseParameters&);
};

template <class T>
const Step::Impl* copy_step(const void* step) {
  return new TypedStep<T>(*static_cast<const T*>(step));
}

template <class T>
Step read_step([[maybe_unused]] const UseParameters& read) {
  if constexpr (kHasJson<T>) {
    T step;
    read(StepTraits<T>::parameters(step));
    return step;
  } else {
    throw UsageError(cat("a ", T::kName, " step has no JSON form"));
  }
}

template <class... T>
constexpr std::array<StepEntry, sizeof...(T)> entries_for() {
  return {{{T::kName, &typeid(T), copy_step<T>, kHasJson<T>, read_step<T>}...}};
}

constexpr auto kSteps = [] {
  using namespace steps;
  return entries_for<
      Resize, ResizeShortSide, RandomShortSide, ResizeToFit, Letterbox, ScaleJitter, RandomScale,
      ResizeToPixels, ResizeToPatches, ResizePerBatch, FitBucket, Crop, CenterCrop, AlignedCrop,
      RandomCrop, FixedSizeCrop, RandomResizedCrop, IouCrop, BalancedCrop, BoxCrop,
      RandomTurnedCrop, RandomSizeCrop, Pad, PadToSize, ZoomOut, HorizontalFlip, VerticalFlip,
      RandomQuarterTurn, RandomAffine, CornerPerspective, Elastic, RandomPerspective, Mosaic, MixUp,
      CopyPaste, EachBox, Tiles, Clip, KeypointHeatmaps, TaggedHeatmaps, CenterHeatmaps,
      TokenWindows, PackTokens, MaskTokens, FormatTokens, ColorJitter, PhotometricDistort, HsvGains,
      HsvShift, Levels, Grayscale, GaussianBlur, Solarize, Posterize, Sharpen, AutoContrast,
      Equalize, Jpeg, RandAugment, TrivialAugmentWide, AugMix, TimmAugment, ThreeAugment,
      RandomErasing, DropBoxes, Maybe, OneOf, RandomOrder, Views, Normalize, SeparateResizes,
      MapSegmentation, AngleColumn, SwapColumn, PlainColumn, FormatLayer, FormatBoxes, FormatMasks,
      FormatKeypoints, FormatPadding, PadToStride, FormatPatches, Mix, Custom>();
}();

}  // namespace

Step::Step(const std::type_info& type, const void* step) {
  const auto* entry =
      std::ranges::find_if(kSteps, [&](const StepEntry& one) { return *one.type == type; });
  require(entry != kSteps.end(), "a step must be one of stoker::steps; for your own, use Custom");
  impl_.reset(entry->copy(step));
}

const void* Step::value_if(const std::type_info& type) const {
  return impl_->type() == type ? impl_->value() : nullptr;
}

std::vector<Step> replace_each(const std::vector<Step>& list, std::string_view name,
                               const std::function<Step(const Step&)>& replace) {
  std::vector<std::string_view> names;
  std::vector<Step> replaced;
  for (const Step& step : list) {
    names.push_back(impl_of(step).name());
    if (names.back() != name) {
      replaced.push_back(step);
    } else if (replace) {
      replaced.push_back(replace(step));
    }
  }
  if (std::ranges::count(names, name) == 0) {
    throw UsageError(cat("the pipeline has no ", name, replace ? " to change" : " to leave out",
                         "; it has ", join(names)));
  }
  return replaced;
}

void require_on_grid(Size size, const PipelineSettings& settings) {
  if (size.width % settings.grid == 0 && size.height % settings.grid == 0) return;
  throw UsageError(
      cat("a layer is smaller than the image, so sizes and paddings must be multiples of ",
          settings.grid));
}

void require_plain_image(const PipelineSettings& settings) {
  if (settings.image_format().samples.is_plain()) return;
  throw UsageError(cat("it works on uint8 in 1 or 3 channels, and the image is ",
                       settings.image_format().samples.text(), "; leave the step out"));
}

void require_no_layers(const PipelineSettings& settings) {
  if (settings.pictures.size() == 1) return;
  throw UsageError(
      cat("the layer '", settings.pictures[1].name, "' cannot be blended; leave the step out"));
}

void note_change_of_boxes(PipelineSettings& settings) {
  if (settings.schema.find(fields::kBoxes) == nullptr) {
    throw UsageError(
        cat("the records have no boxes; choose other steps, or pack the dataset with "
            "its boxes, which ",
            option_name("columns"), " can make of a list of numbers"));
  }
  settings.changes_boxes = true;
}

CommonSize size_after(std::span<const Step> list, CommonSize size) {
  for (const Step& step : list) size = impl_of(step).size(size);
  return size;
}

Step make_step(std::string_view name, const UseParameters& read) {
  std::vector<std::string_view> known;
  for (const StepEntry& step : kSteps) {
    if (step.name == name) return step.read(read);
    if (step.has_json) known.push_back(step.name);
  }
  throw UsageError(cat("'", name, "' is not a step; the steps are ", join(known)));
}

}  // namespace stoker
