#pragma once

#include <span>

#include "image/canvas.h"
#include "stoker/steps.h"

namespace stoker {

/// One MixUp or CutMix, with torchvision's draws.
class Mixer {
 public:
  Mixer(const steps::Mix& step, int width, int height, std::uint64_t epoch, Random& random);

  /// All three have one size and layout.
  void mix(const Canvas& own, const Canvas& other, const Canvas& out) const;
  /// `row` has a value for each class.
  void mix_labels(std::int64_t own, std::int64_t other, std::span<float> row) const;

 private:
  void draw_cut(const steps::Mix& step, int width, int height, Random& random);

  /// The sample's own.
  double share_ = 1;
  double smoothing_;
  bool blends_ = false;
  Rect cut_;
};

}  // namespace stoker
