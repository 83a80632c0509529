#pragma once

// Connects a plan to the decoder. A JPEG can be decoded at a half, a quarter or an eighth of its
// size for less work, but that aliases, so it is done only while enough shrinking remains for the
// resample to hide it. Taps are then built for the grid that the decoder will deliver, with
// separate ones for subsampled chroma. The samples that those taps touch are the region to decode.

#include "codec/decoder.h"
#include "image/taps.h"

namespace stoker {

/// How to resample one image: the region to decode and each plane's taps.
class Filters {
 public:
  /// The most that a decoder may shrink the image before this plan's resample.
  static int reduction_for(const GeometryPlan& plan);
  /// `plan` is in terms of the stored pixels, and not padded.
  void build(const GeometryPlan& plan, const Sampling& sampling);

  const Sampling& sampling() const { return sampling_; }
  const Rect& region() const { return region_; }
  const Taps& across(int plane) const {
    return plane > 0 && sampling_.chroma_x == 2 ? chroma_across_ : across_;
  }
  const Taps& down(int plane) const {
    return plane > 0 && sampling_.chroma_y == 2 ? chroma_down_ : down_;
  }

 private:
  /// The frames of a clip have the same plan, whose taps are built once.
  std::optional<GeometryPlan> plan_;
  Sampling sampling_;
  Rect region_;
  Taps across_;
  Taps down_;
  Taps chroma_across_;
  Taps chroma_down_;
};

}  // namespace stoker
