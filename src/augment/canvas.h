#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

/// Where a kernel writes one uint8 image.
struct Canvas {
  std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  /// 1 or 3.
  int channels = 3;
  /// A pixel's channels lie together; otherwise each channel is a plane.
  bool interleaved = false;
  bool bgr = false;

  std::size_t pixels() const { return static_cast<std::size_t>(width) * height; }
  std::size_t bytes() const { return pixels() * channels; }
  /// The channel that takes red (0), green (1) or blue (2).
  int channel_of(int color) const { return bgr ? 2 - color : color; }
  std::uint8_t* at(int channel, int x, int y) const {
    const std::size_t pixel = static_cast<std::size_t>(y) * width + x;
    return data + (interleaved ? pixel * channels + channel : channel * pixels() + pixel);
  }
};

}  // namespace stoker
