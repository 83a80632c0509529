#pragma once

// One way to decode a part of any image. Stoker's own decoders take a JPEG that is stored as
// coefficient tiles or has a seek index, and lossless tiles; they read only the data near the
// region. Any other JPEG goes to libjpeg-turbo, and the other formats to codec/raster. All deliver
// Planes, so the code that resamples them need not know which one ran.

#include <optional>

#include "codec/coefficients/coefficient_decoder.h"
#include "codec/jpeg/header.h"
#include "codec/jpeg/indexed.h"
#include "codec/raster/raster.h"
#include "codec/tiles/tile_decoder.h"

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
ImageShape read_shape(const Payload& file);

/// Decodes regions of images of any format by the fastest way that each allows. One per thread; it
/// keeps its memory from image to image. Failures are DataErrors that leave out the image's name.
class Decoder {
 public:
  /// The bytes must last until the next open(). `seek_index` may be empty. A JPEG gives its own
  /// planes, whatever form is wanted.
  const ImageShape& open(const Payload& file, const Payload& seek_index = {},
                         const SampleFormat& wanted = {});
  /// The same for delivering every band as it is stored.
  const ImageShape& open_all_bands(const Payload& file, const Payload& seek_index = {});

  const ImageShape& shape() const { return shape_; }
  /// Unless the image was opened for its samples as stored, this counts only its picture's.
  const Bands& bands() const { return bands_; }
  /// Whether the file has bands beyond its picture and that picture's alpha.
  bool has_further_bands() const {
    return bands_.count > bands_.colors + 1 || !raster_.further_bands.empty();
  }
  /// Null unless it is a JPEG, as a file or as coefficient tiles.
  const JpegFrame* frame() const;
  /// Null unless it is a JPEG file.
  const JpegHeader* jpeg() const { return jpeg_ ? &*jpeg_ : nullptr; }
  const SampleFormat& wanted() const { return wanted_; }
  /// Its warnings are complete once all of the image has been read. They are empty for a JPEG and
  /// for tiles.
  const RasterHeader& raster() const { return raster_; }

  /// The grid for a reduction of at most `reduction`, a power of two.
  Sampling sampling(int reduction) const;
  /// Decodes at least `region` of that grid. The planes last until the next call.
  Planes& decode(const Sampling& sampling, const Rect& region);
  /// Tells the storage which bytes decode() will read for this region.
  void announce(const Sampling& sampling, const Rect& region);

  /// Decodes the whole image from the top down, a multiple of 512 rows at a time.
  void for_each_strip(const std::function<void(const Planes&, const Rect& strip)>& visit);
  /// Reads an image other than a JPEG file to its end.
  void check();

 private:
  void read_header(const Payload& file, const Payload& seek_index, bool all_bands);
  std::vector<Rect> strips() const;
  void hold_in_raster(const Rect& region);
  void decode_bands(const Rect& region, Planes& planes);

  Payload file_;
  /// A copy of the file, for a library that needs all of it at once.
  Bytes copy_;
  SampleFormat wanted_;
  ImageShape shape_;
  Bands bands_;
  std::optional<JpegHeader> jpeg_;
  std::optional<SeekIndex> index_;
  std::optional<CoefficientLayout> coefficients_;
  std::optional<TilesHeader> tiles_;
  Raster raster_;
  IndexedJpegDecoder indexed_;
  CoefficientDecoder coefficient_decoder_;
  TileDecoder tile_decoder_;
  Planes unconverted_;
  Planes planes_;
};

}  // namespace stoker
