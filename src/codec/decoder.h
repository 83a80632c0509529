#pragma once

// One way to decode a part of any image. A JPEG with a seek index goes to Stoker's own decoder,
// which reads only the data near the region. Any other JPEG goes to libjpeg-turbo, and the other
// formats to codec/raster. All three deliver Planes, so the code that resamples them need not know
// which one ran.

#include <optional>

#include "codec/jpeg/header.h"
#include "codec/jpeg/indexed.h"
#include "codec/raster/raster.h"

namespace stoker {

/// An image's size as stored, and the EXIF orientation that turns it upright.
struct ImageShape {
  int width = 0;
  int height = 0;
  int orientation = 1;

  bool transposed() const { return orientation >= 5; }
  int upright_width() const { return transposed() ? height : width; }
  int upright_height() const { return transposed() ? width : height; }
};

/// For most formats this reads only the header.
ImageShape read_shape(ByteSpan file);

/// Decodes regions of images of any format by the fastest way that each allows. One per thread; it
/// keeps its memory from image to image. Failures are DataErrors that leave out the image's name.
class Decoder {
 public:
  /// The bytes must last until the next open(). `seek_index` may be empty.
  const ImageShape& open(ByteSpan file, ByteSpan seek_index = {});
  const ImageShape& shape() const { return shape_; }
  /// Null for other formats.
  const JpegHeader* jpeg() const { return jpeg_ ? &*jpeg_ : nullptr; }

  /// The grid for a reduction of at most `reduction`, a power of two.
  Sampling sampling(int reduction) const;
  /// Decodes at least `region` of that grid. The planes last until the next call.
  Planes& decode(const Sampling& sampling, const Rect& region);
  /// Reads an image other than a JPEG to its end. Returns a warning for the user, or nothing.
  std::string check_raster();

 private:
  ByteSpan file_;
  ImageShape shape_;
  std::optional<JpegHeader> jpeg_;
  std::optional<SeekIndex> index_;
  Raster raster_;
  IndexedJpegDecoder indexed_;
  Planes planes_;
};

}  // namespace stoker
