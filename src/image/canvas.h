#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "codec/planes.h"

namespace stoker {

/// Red, green and blue, each from 0 to 255.
using RgbColor = std::array<int, 3>;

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
  Rect whole() const { return {0, 0, width, height}; }
  /// The same layout at another size, without memory.
  Canvas resized(int new_width, int new_height) const {
    return {nullptr, new_width, new_height, channels, interleaved, bgr};
  }
  /// The same in this memory.
  Canvas in(Scratch<std::uint8_t>& memory) const {
    return {memory.get(bytes() + Planes::kOverread), width, height, channels, interleaved, bgr};
  }
  /// The channel that takes red (0), green (1) or blue (2).
  int channel_of(int color) const { return bgr ? 2 - color : color; }
  std::uint8_t* at(int channel, int x, int y) const {
    const std::size_t pixel = static_cast<std::size_t>(y) * width + x;
    return data + (interleaved ? pixel * channels + channel : channel * pixels() + pixel);
  }
};

/// `color` is RGB; a grey canvas takes its first value.
void fill_rect(const Canvas& canvas, const Rect& area, const RgbColor& color);
/// Fills all but `area`.
void fill_around(const Canvas& canvas, const Rect& area, const RgbColor& color);
/// Between canvases of one layout.
void copy_rect(const Canvas& from, const Rect& area, const Canvas& to, int left, int top);

}  // namespace stoker
