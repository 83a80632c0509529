#pragma once

#include <span>

#include "image/canvas.h"
#include "stoker/steps.h"

namespace stoker {

/// One batch's MixUp or CutMix, with torchvision's draws.
class Mixer {
 public:
  Mixer(const steps::Mix& step, int width, int height, Random random);

  /// All three have one size and layout.
  void mix(const Canvas& own, const Canvas& other, const Canvas& out) const;
  /// `partners` has the place of each sample's other. `out` has a row of `classes` for each label.
  void mix_labels(std::span<const std::int64_t> labels, std::span<const std::size_t> partners,
                  std::size_t classes, std::span<float> out) const;

 private:
  /// The sample's own.
  double share_ = 1;
  double smoothing_;
  bool blends_ = false;
  Rect cut_;
};

}  // namespace stoker
