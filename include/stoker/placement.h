#pragma once

#include <array>
#include <optional>

#pragma GCC visibility push(default)
namespace stoker {

/// Where a sample's pixels came from, so that predictions can be mapped back.
struct Placement {
  /// The source image's size.
  int source_width = 0;
  int source_height = 0;
  /// The sample's size. It lies at the top left of a batch that holds larger ones.
  int width = 0;
  int height = 0;
  /// {a, b, c, d, e, f}: the source's point (x, y) lands on (a x + b y + c, d x + e y + f). After a
  /// Mosaic, it is that of the sample's own tile. It knows nothing of what a Custom step moves.
  std::array<double, 6> transform{1, 0, 0, 0, 1, 0};
  /// If the sample is one upright crop of the source: its x, y, width and height there.
  std::optional<std::array<double, 4>> region{};
  /// Whether the sample is a mirror image.
  bool flipped = false;

  /// The source's box x1, y1, x2, y2 around a box in the sample's pixels.
  std::array<double, 4> to_source(const std::array<double, 4>& box) const;

  bool operator==(const Placement&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
