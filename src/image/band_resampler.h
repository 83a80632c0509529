#pragma once

// Geometry for samples of any type and number, such as 16-bit depths or 13 bands of floats. It
// works a plane at a time, in floats, and rounds once at the end. A pixel that is only moved keeps
// its bits, and one that has no weight is not read, so a NaN spreads no further than the filter.

#include <vector>

#include "image/canvas.h"
#include "image/plan.h"

namespace stoker {

/// One per thread; it keeps its memory between images.
class BandResampler {
 public:
  /// Prepares for a plan that is not padded, and returns the part of its source that is needed.
  Rect prepare(const GeometryPlan& plan);
  /// `planes` hold that part. The canvas is planar, and has their type and number.
  void resample(const Planes& planes, const Canvas& canvas);

 private:
  /// The weights along one axis. Output i has those from starts[i] to starts[i + 1], for the source
  /// pixels from first[i] on.
  struct Weights {
    void build(const Axis& axis, FilterShape shape);
    void add_filtered(const Axis& axis, FilterShape shape, int output);

    bool only_picks = false;
    int begin = 0;
    int end = 0;
    std::vector<int> first;
    std::vector<std::size_t> starts;
    std::vector<float> values;
  };

  template <class T>
  void pick(const Plane& plane, T* out) const;
  template <class T>
  void filter(const Plane& plane, T* out);

  Weights across_;
  Weights down_;
  std::vector<float> row_;
};

/// As warp_pixels(), for planar canvases of any samples.
void warp_bands(const Canvas& from, const Matrix& matrix, FilterShape shape, const RgbColor& fill,
                const Canvas& to);

}  // namespace stoker
