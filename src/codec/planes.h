#pragma once

// What decoders hand to the kernels. A JPEG stores luma and chroma as separate planes, the chroma
// often at half the size. They are kept that way, so that upsampling and colour conversion can be
// left until the image has been cropped and shrunk. Only a region is held, but it is addressed in
// the coordinates of the whole plane.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/limits.h"
#include "base/rect.h"
#include "base/scratch.h"
#include "codec/sample_format.h"

namespace stoker {

/// Throws DataError for an empty image or one past kMaxPixels.
void check_image_size(std::int64_t width, std::int64_t height);
/// Throws DataError if its samples would take more than kMaxSampleBytes.
void check_sample_bytes(int width, int height, int pixel_bytes);

/// The first three have 8 bits. Bands stands for any other number or type of samples.
enum class ColorModel : std::uint8_t { Gray, Rgb, YCbCr, Bands };

/// The grid on which a decoder delivers an image.
struct Sampling {
  ColorModel model = ColorModel::Gray;
  /// The first plane has a sample per `reduction` pixels each way: 1, 2, 4 or 8.
  int reduction = 1;
  /// The first plane's whole size.
  int width = 0;
  int height = 0;
  /// Samples of the first plane per sample of the other two: 1 or 2.
  int chroma_x = 1;
  int chroma_y = 1;
  /// These apply to ColorModel::Bands.
  int bands = 0;
  int sample_bytes = 1;

  bool operator==(const Sampling&) const = default;

  int planes() const {
    if (model == ColorModel::Bands) return bands;
    return model == ColorModel::Gray ? 1 : 3;
  }
  bool subsampled() const { return chroma_x * chroma_y > 1; }
  int chroma_width() const { return divide_up(width, chroma_x); }
  int chroma_height() const { return divide_up(height, chroma_y); }
  /// libjpeg interpolates chroma, except in very narrow images, where it repeats it.
  bool smooth_chroma() const { return chroma_x == 1 || chroma_width() > 2; }
};

/// A part of one channel.
struct Plane {
  std::uint8_t* data = nullptr;
  /// In bytes.
  std::ptrdiff_t stride = 0;
  /// Where `data` lies in the whole channel.
  int left = 0;
  int top = 0;

  template <class T>
  T* samples_at(int x, int y) const {
    return reinterpret_cast<T*>(data + (y - top) * stride) + (x - left);
  }
  std::uint8_t* at(int x, int y) const { return samples_at<std::uint8_t>(x, y); }
};

/// The decoded part of an image, before upsampling and colour conversion.
class Planes {
 public:
  /// Kernels may read this far past any sample.
  static constexpr int kOverread = 64;

  /// Makes room for `area`, given on the first plane's grid.
  void reset(const Sampling& sampling, const Rect& area);
  /// Stands for that area of planes which lie one after another, with kOverread bytes behind them.
  void view(const Sampling& sampling, const Rect& area, std::uint8_t* data);
  const Sampling& sampling() const { return sampling_; }
  const Plane& operator[](int i) const { return planes_[i]; }
  /// A sample's place, whatever its type.
  std::uint8_t* bytes_at(int i, int x, int y) const {
    const Plane& plane = planes_[i];
    return plane.at(plane.left, y) + std::ptrdiff_t{x - plane.left} * sampling_.sample_bytes;
  }

  /// Fills row y of the area from interleaved pixels, starting at its left edge. Chroma that was
  /// upsampled by repetition is subsampled again, which restores it exactly.
  void set_row(int y, const std::uint8_t* pixels);
  /// Keeps only the luma.
  void make_gray();

 private:
  Sampling sampling_;
  Rect area_;
  std::array<Plane, kMaxChannels> planes_;
  Scratch<std::uint8_t> memory_;
};

}  // namespace stoker
