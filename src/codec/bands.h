#pragma once

// An image's samples as its file holds them, with a plane for each band, and their conversion to
// the form that a caller wants.

#include "codec/planes.h"
#include "codec/sample_format.h"

namespace stoker {

/// Describes the samples that a file holds. A palette is looked up, and samples of under 8 bits are
/// widened to 8.
struct Bands {
  int count = 1;
  int sample_bytes = 1;
  /// The first 1 or 3 bands are the picture, in grey or RGB.
  int colors = 1;
  /// The sample that is white in the picture. It is 0 for floats.
  int max_value = 255;

  SampleFormat format() const { return {count, sample_bytes, true}; }
  bool operator==(const Bands&) const = default;
};

/// The grid of an image of this size, with `count` planes of such samples.
Sampling sampling_of_bands(int width, int height, int count, int sample_bytes);

/// How many of the file's first bands give the wanted form. Throws DataError if it cannot be had.
int bands_needed(const Bands& bands, const SampleFormat& wanted);
/// Whether those bands have that form as they are.
bool needs_no_conversion(const Bands& bands, const SampleFormat& wanted);
/// Fills the region of `to`, whose planes have the wanted form. The last plane of `from` is
/// repeated if it has too few.
void convert_bands(const Planes& from, const Bands& bands, const Rect& region,
                   const SampleFormat& wanted, Planes& to);

/// Throws the DataError for floats where a picture is wanted.
[[noreturn]] void throw_floats_have_no_range();

}  // namespace stoker
