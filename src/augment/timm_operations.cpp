#include "augment/timm_operations.h"

#include <algorithm>

#include "augment/step.h"
#include "image/kernels/color.h"
#include "image/kernels/warp.h"

namespace stoker {
namespace {

using TimmCall = TimmOperation::Call;

/// A share of `most`, in either direction.
double either_way(const TimmCall& call, double most) {
  return call.strength * (call.random.chance(0.5) ? most : -most);
}

void warp_by(const TimmCall& call, const Matrix& matrix, double degrees = 0) {
  call.sample.warp(matrix, degrees, draw_filter(call.random, call.step.interpolation),
                   call.step.fill);
}

void rotate_either_way(const TimmCall& call) {
  const double degrees = either_way(call, 30);
  const Matrix turn = turn_scale_shear(degrees, 1, 0, 0);
  warp_by(call, turn.about(call.sample.width() / 2.0, call.sample.height() / 2.0), degrees);
}

/// The factor of an enhancement rises through 1 with the magnitude, or moves away from 1 with it.
double rising_factor(const TimmCall& call) { return call.strength * 1.8 + 0.1; }
double spreading_factor(const TimmCall& call) { return std::max(1 + either_way(call, 0.9), 0.1); }

template <void (*Adjust)(const Canvas&, double), double (*Factor)(const TimmCall&)>
void enhance(const TimmCall& call) {
  call.sample.recolor(Adjust, Factor(call));
}

template <double (*Factor)(const TimmCall&)>
void sharpen(const TimmCall& call) {
  call.sample.recolor(adjust_sharpness, Factor(call), call.sample.scratch());
}

int whole_part(const TimmCall& call, int most) { return static_cast<int>(call.strength * most); }
double at_most_full(const TimmCall& call) { return std::min(call.strength, 1.0); }

void keep_bits(const TimmCall& call, int bits) {
  call.sample.recolor(posterize, std::clamp(bits, 0, 8));
}
void invert_from(const TimmCall& call, int threshold) {
  call.sample.recolor(solarize, std::max(threshold, 0));
}
void blur_by(const TimmCall& call, double sigma) {
  call.sample.recolor(box_blurs, sigma, call.sample.scratch());
}

constexpr std::array<TimmOperation, 25> kTimmOperations{{
    {"AutoContrast", [](const TimmCall& call) { call.sample.recolor(auto_contrast); }},
    {"Equalize", [](const TimmCall& call) { call.sample.recolor(equalize); }},
    {"Invert", [](const TimmCall& call) { invert_from(call, 0); }},
    {"Rotate", rotate_either_way},
    {"ShearX", [](const TimmCall& call) { warp_by(call, {1, either_way(call, 0.3), 0, 0, 1, 0}); }},
    {"ShearY", [](const TimmCall& call) { warp_by(call, {1, 0, 0, either_way(call, 0.3), 1, 0}); }},
    {"TranslateXRel",
     [](const TimmCall& call) {
       warp_by(call, Matrix::shift(either_way(call, 0.45) * call.sample.width(), 0));
     }},
    {"TranslateYRel",
     [](const TimmCall& call) {
       warp_by(call, Matrix::shift(0, either_way(call, 0.45) * call.sample.height()));
     }},
    {"Posterize", [](const TimmCall& call) { keep_bits(call, whole_part(call, 4)); }},
    {"PosterizeIncreasing", [](const TimmCall& call) { keep_bits(call, 4 - whole_part(call, 4)); }},
    {"PosterizeOriginal", [](const TimmCall& call) { keep_bits(call, 4 + whole_part(call, 4)); }},
    {"Solarize", [](const TimmCall& call) { invert_from(call, whole_part(call, 256)); }},
    {"SolarizeIncreasing",
     [](const TimmCall& call) { invert_from(call, 256 - whole_part(call, 256)); }},
    {"SolarizeAdd",
     [](const TimmCall& call) { call.sample.recolor(brighten_shadows, whole_part(call, 110)); }},
    {"Color", enhance<adjust_saturation, rising_factor>},
    {"ColorIncreasing", enhance<adjust_saturation, spreading_factor>},
    {"Contrast", enhance<adjust_contrast, rising_factor>},
    {"ContrastIncreasing", enhance<adjust_contrast, spreading_factor>},
    {"Brightness", enhance<adjust_brightness, rising_factor>},
    {"BrightnessIncreasing", enhance<adjust_brightness, spreading_factor>},
    {"Sharpness", sharpen<rising_factor>},
    {"SharpnessIncreasing", sharpen<spreading_factor>},
    {"Desaturate",
     [](const TimmCall& call) {
       call.sample.recolor(adjust_saturation, (1 - at_most_full(call)) / 2);
     }},
    {"GaussianBlur", [](const TimmCall& call) { blur_by(call, 0.1 + 1.9 * at_most_full(call)); }},
    {"GaussianBlurRand",
     [](const TimmCall& call) { blur_by(call, call.random.uniform(0.1, 2 * at_most_full(call))); }},
}};

}  // namespace

const TimmOperation& timm_operation(std::string_view name) {
  std::vector<std::string_view> names;
  for (const TimmOperation& operation : kTimmOperations) {
    if (operation.name == name) return operation;
    names.push_back(operation.name);
  }
  throw UsageError(cat("'", name, "' is not an operation; they are ", join(names)));
}

}  // namespace stoker
