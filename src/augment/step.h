#pragma once

// How a step plugs in. Its struct in stoker/steps.h gets a specialisation of StepTraits, in a
// header under augment/steps/, and a line in the table in step.cpp. A geometric step calls
// WorkingSample's crop(), resize() and the like, and a colour step its recolor(). Those see to all
// pictures and annotations.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "augment/working_sample.h"
#include "base/errors.h"
#include "stoker/size.h"
#include "stoker/steps.h"

namespace stoker {

/// A parameter that is one of an enum's values.
struct Choice {
  template <class Enum>
  Choice(Enum& chosen, std::span<const std::string_view> all)
      : value(reinterpret_cast<std::uint8_t*>(&chosen)), names(all) {}
  std::uint8_t* value;
  std::span<const std::string_view> names;
};

inline constexpr std::array<std::string_view, 7> kInterpolations{
    "nearest", "bilinear", "bicubic", "lanczos", "random", "bilinear_aliased", "bicubic_aliased"};

/// One member of a step, to be read from a description or written to one.
struct Parameter {
  const char* name;
  std::variant<bool*, int*, double*, std::string*, steps::Range*, steps::Fill*, std::vector<int>*,
               std::vector<float>*, std::vector<double>*, std::vector<std::string>*, Choice,
               std::vector<Step>*, std::vector<std::vector<Step>>*, std::optional<int>*,
               std::optional<double>*, std::vector<std::array<int, 2>>*>
      value;
};

using Parameters = std::vector<Parameter>;
using UseParameters = std::function<void(const Parameters&)>;

/// The size that all samples have at some point of a pipeline, if they have one.
using CommonSize = std::optional<Size>;

/// What a step works on. Its place in a pipeline, and how often it may stand there, follow from it.
enum class StepKind : std::uint8_t {
  /// It moves the pixels, and the annotations with them.
  Geometry,
  /// It needs the pixels themselves, so all that is planned before it is drawn first.
  Pixels,
  /// It reads or changes the annotations alone.
  Annotations,
  /// It combines the sample with others that have been through the steps before it.
  SeveralSamples,
  /// It makes several samples of one record, each of which keeps a part of it.
  SeveralPatches,
  /// It parts the sample into views with steps of their own.
  SeveralViews,
  /// It is carried out as the pixels become floats.
  Normalization,
  /// It says how the samples are put together in a batch.
  Batch,
};

/// Has `kKind`, and those of these static functions that the step needs:
///   parameters(T&), which lists its members; a step without it has no JSON form
///   check(const T&), which calls require()
///   apply(const T&, WorkingSample&, Random&); a step without it is a setting
///   prepare(const T&), whose result is made once and is given to apply() after the step
///   configure(const T&, PipelineSettings&), which may throw UsageError
///   size(const T&, CommonSize before), if the step changes it
///   only_plans(const T&), for a step that holds others
///   count_patches(const T&, WorkingSample&), for StepKind::SeveralPatches
/// A step of StepKind::SeveralSamples has `kPartners`, and is passed over as takes_place() says. A
/// probability is checked and drawn here, unless the traits have kDrawsProbability. A step of
/// StepKind::Pixels is refused for all but 8-bit grey and RGB, unless they have kTakesAnySamples.
/// A step's kind says whether it moves pixels, unless its traits have kMovement. One whose
/// draw depends on the annotations has kGoesByAnnotations.
template <class T>
struct StepTraits;

constexpr int kMaxSide = 32768;

inline void require_size(int width, int height) {
  require(width >= 1 && height >= 1 && width <= kMaxSide && height <= kMaxSide,
          "sizes must be from 1 to 32768");
}

inline void require_within(const char* name, double value, double low, double high) {
  if (!(value >= low && value <= high))
    throw UsageError(cat(name, " must be from ", low, " to ", high));
}

inline void require_within(const char* name, const steps::Range& range, double low, double high) {
  if (!(low <= range[0] && range[0] <= range[1] && range[1] <= high)) {
    throw UsageError(cat(name, " must be a rising range within ", low, " to ", high));
  }
}

inline double draw(Random& random, const steps::Range& range) {
  return random.uniform(range[0], range[1]);
}

inline double draw_logarithmically(Random& random, const steps::Range& range) {
  return std::exp(random.uniform(std::log(range[0]), std::log(range[1])));
}

/// The first draw of a step that has a probability.
bool takes_place(const auto& step, std::uint64_t epoch, Random& random) {
  if constexpr (requires { step.until_epoch; }) {
    if (step.until_epoch && std::cmp_greater_equal(epoch, *step.until_epoch)) return false;
  }
  return random.chance(step.probability);
}

template <class List>
const auto& draw_one(Random& random, const List& list) {
  return list[random.bits() % list.size()];
}

/// Fills the list with the numbers from 0 up, in a random order.
void draw_permutation(Random& random, auto& order) {
  std::iota(order.begin(), order.end(), 0);
  for (auto i = static_cast<int>(order.size()) - 1; i > 0; --i)
    std::swap(order[i], order[random.between(0, i)]);
}

/// Returns the place of one of the weights, which must not all be 0.
inline std::size_t draw_by_weight(Random& random, std::span<const double> weights) {
  double left = random.uniform() * std::accumulate(weights.begin(), weights.end(), 0.0);
  std::size_t drawn = 0;
  for (std::size_t i = 0; i < weights.size() && left >= 0; ++i) {
    if (weights[i] > 0) drawn = i;
    left -= weights[i];
  }
  return drawn;
}

inline void require_weights(std::span<const double> weights, std::size_t count) {
  if (weights.empty()) return;
  if (weights.size() != count) throw UsageError(cat("there must be ", count, " weights, or none"));
  for (const double weight : weights) require_within("each weight", weight, 0, 1e9);
  require(std::ranges::max(weights) > 0, "one weight must be above 0");
}

inline Parameter segmentation_fill_of(auto& step) {
  return {"segmentation_fill", &step.segmentation_fill};
}

inline Parameter interpolation_of(auto& step) {
  return {"interpolation", Choice(step.interpolation, kInterpolations)};
}

/// Only Interpolation::Random takes anything from the stream.
inline FilterShape draw_filter(Random& random, steps::Interpolation interpolation) {
  using steps::Interpolation;
  if (interpolation == Interpolation::Random)
    return random.chance(0.5) ? FilterShape::Bilinear : FilterShape::Bicubic;
  if (interpolation == Interpolation::Nearest) return FilterShape::Nearest;
  if (interpolation == Interpolation::Bicubic) return FilterShape::Bicubic;
  if (interpolation == Interpolation::BilinearAliased) return FilterShape::BilinearAliased;
  if (interpolation == Interpolation::BicubicAliased) return FilterShape::BicubicAliased;
  return interpolation == Interpolation::Lanczos ? FilterShape::Lanczos : FilterShape::Bilinear;
}

inline void require_for_warp(steps::Interpolation interpolation) {
  require(interpolation != steps::Interpolation::Lanczos,
          "only resizes take the interpolation lanczos; use bicubic");
  require(interpolation < steps::Interpolation::BilinearAliased,
          "this step never antialiases; use bilinear or bicubic");
}

/// Halves go to the even number, as Python's round() takes them.
inline int round_even(double value) { return static_cast<int>(std::nearbyint(value)); }

/// The traits of a step whose output is its `width` x `height`.
struct GivesItsSize {
  static CommonSize size(const auto& step, CommonSize /*before*/) {
    return Size{step.width, step.height};
  }
};

/// The traits of a step that only resizes.
struct Resizes {
  static constexpr StepKind kKind = StepKind::Geometry;
  static constexpr Movement kMovement = Movement::Scaling;
};

class Step::Impl {
 public:
  static const Impl& of(const Step& step) { return *step.impl_; }

  virtual ~Impl() = default;
  virtual std::string_view name() const = 0;
  virtual StepKind kind() const = 0;
  virtual const std::type_info& type() const = 0;
  virtual void describe(const UseParameters& use) const = 0;
  virtual bool is_setting() const = 0;
  /// Whether it needs no image. Its traits then have kIsForText.
  virtual bool is_for_text() const = 0;
  /// Whether apply() leaves the pixels alone, and does the same each time that it is run.
  virtual bool only_plans() const = 0;
  virtual void configure(PipelineSettings& settings) const = 0;
  virtual CommonSize size(CommonSize before) const = 0;
  virtual void apply(WorkingSample& sample, Random& random) const = 0;
  /// How many partners apply() will ask for, if it gets this stream.
  virtual int count_partners(std::uint64_t epoch, Random random) const = 0;
  /// How many samples it makes of this one.
  virtual int count_patches(WorkingSample& sample) const = 0;
  virtual const void* value() const = 0;
};

inline const Step::Impl& impl_of(const Step& step) { return Step::Impl::of(step); }

inline StepKind kind_of(const Step& step) { return impl_of(step).kind(); }

inline bool only_plans(const Step& step) { return impl_of(step).only_plans(); }

/// These throw UsageError. The last is for a step that cannot move layers.
void require_on_grid(Size size, const PipelineSettings& settings);
void require_plain_image(const PipelineSettings& settings);
void require_no_layers(const PipelineSettings& settings);
/// For a step that removes or adds boxes. Throws UsageError if the records have none.
void note_change_of_boxes(PipelineSettings& settings);

CommonSize size_after(std::span<const Step> list, CommonSize size);

/// Adds a step to a list as Pipeline::with() does.
void add_step(const Step& step, std::vector<Step>& list);

/// Replaces each step of this name. Throws UsageError if there is none.
std::vector<Step> replace_each(const std::vector<Step>& list, std::string_view name,
                               const std::function<Step(const Step&)>& replace);

/// The step of this name, after `read` has had its parameters. Throws UsageError.
Step make_step(std::string_view name, const UseParameters& read);

}  // namespace stoker
