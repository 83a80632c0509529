#include "codec/sample_files.h"

#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/raster/libpng.h"
#include "codec/raster/tiff_writer.h"
#include "stoker/image.h"

namespace stoker {
namespace {

/// Writes the region to the same place in an array of the whole image.
void interleave_into(const Planes& planes, const Rect& region, Array& samples) {
  const std::ptrdiff_t width = samples.shape()[1];
  const int count = planes.sampling().planes();
  with_sample_type(planes.sampling().sample_bytes, [&]<class T>(T /*type*/) {
    for (int y = region.top; y < region.bottom; ++y) {
      T* out = &samples.values<T>()[(y * width + region.left) * count];
      for (int band = 0; band < count; ++band) {
        const T* in = planes[band].samples_at<T>(region.left, y);
        for (std::ptrdiff_t x = 0, end = region.width(); x < end; ++x)
          out[x * count + band] = in[x];
      }
    }
  });
}

}  // namespace

Bytes write_png_or_tiff(const Array& samples, const Bands& bands, int orientation) {
  const bool whole_bytes = bands.max_value == 255 || bands.max_value == 65535;
  if (whole_bytes && bands.count <= bands.colors + 1 && orientation == 1)
    return write_png(samples, bands.count);
  return write_tiff(samples, bands, orientation, true);
}

Bands bands_of(const Array& samples) {
  const Shape& shape = samples.shape();
  const std::int64_t count = shape.size() == 3 ? shape[2] : 1;
  if (!is_sample_type(samples.dtype()) || (shape.size() != 2 && shape.size() != 3) ||
      samples.size() == 0 || count > kMaxChannels || shape[0] * shape[1] > kMaxPixels) {
    throw UsageError(cat("pixels must be uint8, uint16 or float32 [height, width, 1 to 16], not ",
                         name_of(samples.dtype()), " [", join(shape), "]"));
  }
  const auto sample_bytes = static_cast<int>(size_of(samples.dtype()));
  return {static_cast<int>(count), sample_bytes, count == 3 || count == 4 ? 3 : 1,
          sample_bytes == 4 ? 0 : (1 << 8 * sample_bytes) - 1};
}

Bytes encode_samples(const Array& samples) {
  return write_png_or_tiff(samples, bands_of(samples), 1);
}

void restore_jpeg(Bytes& file) {
  if (identify(file) == ImageFormat::Coefficients) file = CoefficientDecoder().restore(file);
}

void turn_tiles_into_file(Bytes& file) {
  restore_jpeg(file);
  if (identify(file) != ImageFormat::Tiles) return;
  Decoder decoder;
  const ImageShape shape = decoder.open_all_bands(file);
  const Bands bands = decoder.bands();
  Array samples(bands.format().dtype(), {shape.height, shape.width, bands.count});
  decoder.for_each_strip(
      [&](const Planes& planes, const Rect& strip) { interleave_into(planes, strip, samples); });
  file = write_png_or_tiff(samples, bands, shape.orientation);
}

}  // namespace stoker
