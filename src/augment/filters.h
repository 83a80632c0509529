#pragma once

#include "augment/taps.h"
#include "codec/decoder.h"

namespace stoker {

/// How to resample one image: the scale to decode at, the region to decode and each plane's taps.
class Filters {
 public:
  /// `plan` is in terms of the stored pixels of the image that `decoder` has open.
  void build(const Plan& plan, const Decoder& decoder);

  const Sampling& sampling() const { return sampling_; }
  const Rect& region() const { return region_; }
  const Taps& across(int plane) const {
    return plane > 0 && sampling_.chroma_x == 2 ? chroma_across_ : across_;
  }
  const Taps& down(int plane) const {
    return plane > 0 && sampling_.chroma_y == 2 ? chroma_down_ : down_;
  }

 private:
  Sampling sampling_;
  Rect region_;
  Taps across_;
  Taps down_;
  Taps chroma_across_;
  Taps chroma_down_;
};

}  // namespace stoker
