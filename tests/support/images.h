#pragma once

#include <cstdint>
#include <functional>

#include "codec/planes.h"
#include "stoker/array.h"

namespace stoker::test {

/// Gradients, hard edges and noise, as [height, width, channels]. No colour comes near clipping
/// unless `noise` is large.
Array draw_scene(int width, int height, int channels, std::uint64_t seed, int noise = 12);

/// Slopes and a little noise, in uint8, uint16 or float32 and any number of channels.
Array draw_samples(int width, int height, int channels, DType dtype, std::uint64_t seed);

struct JpegStyle {
  int quality = 85;
  int blocks_x = 1;
  int blocks_y = 1;
  int restart_interval = 0;
  bool optimize = false;
  bool progressive = false;
  /// Allows quantisers above 255.
  bool extended = false;
  int orientation = 0;
};

/// Straight from libjpeg, with none of Stoker's code.
Bytes make_jpeg(const Array& pixels, const JpegStyle& style = {});
/// Of any size up to three tiles wide, and any sampling, quality and restart interval that Stoker's
/// own decoders take.
Bytes random_jpeg(std::uint64_t seed);
/// libjpeg's default RGB output.
Array libjpeg_pixels(ByteSpan file);

/// A PNG of noise, in which each row has a filter drawn at random. Level 0 stores it uncompressed.
Bytes make_png(int width, int height, int color_type, int bits, int level, std::uint64_t seed);

/// The seek index that packing would store; empty if there would be none.
Bytes seek_index_of(ByteSpan file);
/// The same for its coefficient tiles, whatever their size.
Bytes coefficient_tiles_of(ByteSpan file);
/// Whether a step is above 255, which tiles cannot hold.
bool has_wide_quantizers(ByteSpan file);

/// Each plane's sample at each place of the area.
Bytes samples_in(const Planes& planes, const Rect& rect);

/// The largest difference between two uint8 arrays; 256 if their shapes differ.
int largest_difference(const Array& a, const Array& b);

/// Runs `body` once for each SIMD target that this machine has.
void on_every_target(const std::function<void()>& body);

}  // namespace stoker::test
