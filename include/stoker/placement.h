#pragma once

#include <array>
#include <optional>
#include <vector>

#include "stoker/record.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Where a sample's pixels came from, so that predictions can be mapped back.
struct Placement {
  /// This is the size of the source image, from before any `max_side` shrank it.
  int source_width = 0;
  int source_height = 0;
  /// This is the size of the sample. In a batch that holds larger ones, it lies at the top left.
  int width = 0;
  int height = 0;
  /// This matrix, row by row, takes the source's point (x, y, 1) to (u, v, w), and the sample's
  /// point is (u / w, v / w). Only RandomPerspective makes w other than 1. After a Mosaic, the
  /// transform is that of the sample's own tile. Once a Custom step has moved pixels it is all NaN,
  /// and the functions below throw UsageError.
  std::array<std::array<double, 3>, 3> transform{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  /// If the sample is one upright crop of the source, this is the crop's x, y, width and height.
  std::optional<std::array<double, 4>> region{};
  /// This is true if the sample is a mirror image.
  bool flipped = false;
  /// If a flip has swapped left and right keypoints, the sample's keypoint k is the source's
  /// `keypoint_order[k]`. Otherwise the list is empty.
  std::vector<int> keypoint_order{};
  /// These say whether FormatBoxes has left the batch's boxes as corners, and in pixels.
  bool boxes_are_corners = true;
  bool boxes_are_in_pixels = true;

  /// Maps a box x1, y1, x2, y2 in the sample's pixels to the box around it in the source's.
  /// Throws UsageError if the batch's own boxes have another form, since this one might too.
  [[nodiscard]] std::array<double, 4> to_source(const std::array<double, 4>& box) const;
  /// The same for a box that is known to be corners in pixels, whatever the batch's are.
  [[nodiscard]] std::array<double, 4> corners_to_source(const std::array<double, 4>& box) const;
  /// Maps float32 keypoints [..., count, 3] back, and into the source's order. Those that are 0, 0,
  /// 0 stay so. Throws UsageError for any other array. `normalized` says whether they are shares of
  /// the sample's size, and must be given if the batch's own are.
  [[nodiscard]] Array keypoints_to_source(const Array& keypoints,
                                          std::optional<bool> normalized = {}) const;
  /// Maps a mask of the sample's size back, by nearest neighbour. What the sample does not show is
  /// `fill`, or 0 in a binary mask. Throws UsageError for a mask of another size.
  [[nodiscard]] Mask mask_to_source(const Mask& mask, std::uint32_t fill = 0) const;

  bool operator==(const Placement&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
