#pragma once

// The resample that gives Pillow's bytes. It works on pixels that are already RGB or grey, filters
// the rows and the columns in Pillow's order, and rounds to bytes after each pass. It also serves
// for nearest neighbours, as a filter with one tap.

#include <cstdint>
#include <vector>

#include "image/canvas.h"
#include "image/plan.h"

namespace stoker {

/// One per thread; it keeps its memory between images.
class ExactResampler {
 public:
  /// Prepares for a plan that is not padded, and returns the part of its source that is needed.
  Rect prepare(const GeometryPlan& plan);
  /// `part` holds that part, planar, with the canvas's channels and Planes::kOverread bytes behind
  /// it.
  void resample(const Canvas& part, const Canvas& canvas);

 private:
  /// The weights along one axis: `count` for each output, from its `first` pixel after `begin` on.
  /// One output's weights lie `stride` apart.
  struct Weights {
    void build(const Axis& axis, FilterShape shape);
    void pick_nearest(const Axis& axis);
    void weigh(const Axis& axis, FilterShape shape);

    int count = 0;
    int stride = 0;
    int begin = 0;
    int end = 0;
    std::vector<int> first;
    std::vector<std::int32_t> values;
  };

  /// `from` is planar in both, and starts at the first pixel that the weights use.
  void filter_across(const Canvas& from, const Canvas& to);
  void filter_down(const Canvas& from, const Canvas& to);
  /// Has `filter(channel, y, out)` write each row of each channel.
  template <class Filter>
  void fill_rows(const Canvas& to, const Filter& filter);

  Weights across_;
  Weights down_;
  bool down_first_ = false;
  Scratch<std::uint8_t> between_;
  Scratch<std::uint8_t> rows_;
};

}  // namespace stoker
