#pragma once

// Geometry is planned before a pixel is decoded, so that only the part of the image that is needed
// gets decoded, and is resampled only once. Crops, resizes, pads and flips never mix the two axes,
// and on each axis any sequence of them comes down to an origin, a step and a direction. An Axis
// holds those, and also remembers what the separate steps would have done at the edges: which
// source pixels the filter may still use, and where the image ends and the fill begins.

#include <array>
#include <optional>

#include "codec/decoder.h"
#include "image/filter_shape.h"
#include "image/matrix.h"

namespace stoker {

inline Corners corners_of(const Rect& area) {
  return {1.0 * area.left, 1.0 * area.top, 1.0 * area.right, 1.0 * area.bottom};
}

/// The pixels that a box touches, and `margin` more on each side, as far as they lie in `whole`.
Rect pixels_around(const Corners& box, int margin, const Rect& whole);

/// How the output's pixels along one axis map onto the source's.
struct Axis {
  /// Output pixels.
  int size = 0;
  /// Before any flip, output pixel i covers origin + i * step up to origin + (i + 1) * step.
  double origin = 0;
  double step = 1;
  /// The source pixels that the filter may use. A crop before a resize narrows them; one after it
  /// does not.
  int low = 0;
  int high = 0;
  bool flipped = false;
  /// The part of the source that shows. If the axis is padded, all else is fill.
  double shown_low = 0;
  double shown_high = 0;
  bool padded = false;
  /// After a resize of the padded axis: how far into the fill the filter reaches.
  std::optional<std::array<double, 2>> blend;

  explicit Axis(int length) : size(length), high(length), shown_high(length) {}
  bool operator==(const Axis&) const = default;

  /// What lies beyond the present edges is fill.
  void crop(int offset, int length);
  void resize(int length);
  /// Makes `length` pixels of the span that starts at `begin`. Both count the present pixels.
  void zoom(double begin, double span, int length);
  /// Describes the same output in terms of the mirrored source, which has `length` pixels.
  void mirror_source(int length);

  /// Whether source pixels are copied rather than resampled.
  bool copies() const;
  /// The share of an output pixel that is image rather than fill.
  double coverage(int pixel) const;
  /// The source pixel under an output pixel's centre; -1 for fill.
  int nearest(int pixel) const;
};

/// Crops, resizes, pads and flips, settled before a pixel is decoded.
struct GeometryPlan {
  int source_width;
  int source_height;
  Axis x;
  Axis y;
  FilterShape filter = FilterShape::Bilinear;
  /// If true, colours are converted first, and the resample rounds as Pillow's does.
  bool exact = false;

  /// The whole image, unchanged.
  GeometryPlan(int width, int height)
      : source_width(width), source_height(height), x(width), y(height) {}
  bool operator==(const GeometryPlan&) const = default;

  bool is_identity() const;
  bool resizes() const { return !x.copies() || !y.copies(); }
  bool padded() const { return x.padded || y.padded; }
  /// From the source to the output.
  Matrix matrix() const;
  /// The same plan in terms of the stored pixels. If they are transposed, so is its output.
  GeometryPlan on_stored(const ImageShape& shape) const;
};

}  // namespace stoker
