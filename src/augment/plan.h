#pragma once

#include "codec/decoder.h"
#include "stoker/batch.h"

namespace stoker {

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

  explicit Axis(int length) : size(length), high(length) {}

  void crop(int offset, int length);
  void resize(int length);
  /// Describes the same output in terms of the mirrored source, which has `length` pixels.
  void mirror_source(int length);

  /// Whether source pixels are copied rather than resampled.
  bool copies() const;
  /// The output coordinate of a source coordinate.
  double map(double source) const;
};

/// All the geometry of one sample, settled before a pixel is decoded.
struct Plan {
  int source_width;
  int source_height;
  Axis x;
  Axis y;

  /// The whole image, unchanged.
  Plan(int width, int height) : source_width(width), source_height(height), x(width), y(height) {}

  bool is_identity() const;
  Placement placement() const;
  /// The same plan in terms of the stored pixels. If they are transposed, so is its output.
  Plan on_stored(const ImageShape& shape) const;
};

}  // namespace stoker
