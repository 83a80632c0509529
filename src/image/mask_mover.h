#pragma once

// Masks under geometry, by nearest neighbour. An image may have dozens of masks, most of them
// small, so the tables are made once for all, and the work on each is in proportion to its own
// extent.

#include <functional>
#include <optional>

#include "image/masks.h"
#include "image/plan.h"
#include "stoker/size.h"

namespace stoker {

class MaskMover {
 public:
  explicit MaskMover(const GeometryPlan& plan);
  /// For masks of the size `source` that `warp` maps onto the source of `plan`.
  MaskMover(Size source, const Matrix& warp, const GeometryPlan& plan);

  /// `fill` is the value of a semantic mask where there is no image; a binary mask has 0 there.
  /// Throws DataError if the mask is not of the source's size.
  Mask move(const Mask& mask, std::uint32_t fill);
  /// The part of the source that the output shows. It may be empty.
  Rect source_region() const;

 private:
  /// Which source pixel each output pixel along one axis shows.
  struct Lookup {
    /// `source_of` gives -1 for fill.
    Lookup(int outputs, int sources, const std::function<int(int)>& source_of);
    /// The first and the end of the outputs that show the sources from `begin` to `end`.
    std::pair<int, int> outputs_of(int begin, int end) const;
    /// The first and the end of the sources that any output shows.
    std::pair<int, int> shown() const;

    std::vector<int> source;
    /// For each source pixel, and for their end: how many outputs show an earlier one.
    std::vector<int> earlier;
    /// The outputs that are not fill.
    int first = 0;
    int count = 0;
    bool flipped = false;
  };

  void move_column(const Mask& mask, int column, RunWriter& out) const;
  Mask move_by_runs(const Mask& mask, std::uint32_t fill) const;
  Mask move_by_pixels(const Mask& mask, const Matrix& warp, std::uint32_t fill);

  Size source_;
  /// Only a warp that mixes the axes stands here. Any other is part of the two look-ups.
  std::optional<Matrix> warp_;
  Lookup columns_;
  Lookup rows_;
  /// Where each run of the present mask ends, and the values of its columns.
  std::vector<std::int64_t> ends_;
  std::vector<std::uint32_t> pixels_;
};

}  // namespace stoker
