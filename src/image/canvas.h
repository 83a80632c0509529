#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "codec/planes.h"

namespace stoker {

/// Red, green and blue, each from 0 to 255.
using RgbColor = std::array<int, 3>;

/// The nearest sample of that type.
template <class T>
T rounded_to(float value) {
  if constexpr (std::is_same_v<T, float>) {
    return value;
  } else {
    return static_cast<T>(std::clamp<float>(value + 0.5F, 0, std::numeric_limits<T>::max()));
  }
}

/// Where a kernel writes one image. Most kernels take only a plain canvas, which is 8-bit grey or
/// RGB. Any other is planar, and has no more than geometry done to it.
struct Canvas {
  std::uint8_t* data = nullptr;
  int width = 0;
  int height = 0;
  int channels = 3;
  /// A pixel's channels lie together; otherwise each channel is a plane.
  bool interleaved = false;
  bool bgr = false;
  int sample_bytes = 1;
  /// If this is set on a canvas that is not plain, it takes the place of any fill's colour.
  std::optional<float> fill{};

  SampleFormat samples() const { return {channels, sample_bytes}; }
  bool is_plain() const { return samples().is_plain(); }
  std::size_t pixels() const { return static_cast<std::size_t>(width) * height; }
  std::size_t bytes() const { return pixels() * channels * sample_bytes; }
  Rect whole() const { return {0, 0, width, height}; }
  /// The same layout at another size, without memory.
  Canvas resized(int new_width, int new_height) const {
    return {nullptr, new_width, new_height, channels, interleaved, bgr, sample_bytes, fill};
  }
  /// The same in this memory.
  Canvas in(Scratch<std::uint8_t>& memory) const {
    Canvas placed = *this;
    placed.data = memory.get(bytes() + Planes::kOverread);
    return placed;
  }
  /// The channel that takes red (0), green (1) or blue (2).
  int channel_of(int color) const { return bgr ? 2 - color : color; }
  /// A channel's sample where the fill has this colour. The colour's three values repeat over
  /// further channels, and 255 stands for white.
  float fill_of(int channel, const RgbColor& color) const {
    if (fill && !is_plain()) return *fill;
    return static_cast<float>(color[channel_of(channel) % 3]) * samples().white() / 255;
  }

  std::uint8_t* at(int channel, int x, int y) const {
    const std::size_t pixel = static_cast<std::size_t>(y) * width + x;
    return data +
           (interleaved ? pixel * channels + channel : channel * pixels() + pixel) * sample_bytes;
  }
  template <class T>
  T* samples_at(int channel, int x, int y) const {
    return reinterpret_cast<T*>(at(channel, x, y));
  }
};

/// `color` is RGB; a grey canvas takes its first value.
void fill_rect(const Canvas& canvas, const Rect& area, const RgbColor& color);
/// Fills all but `area`.
void fill_around(const Canvas& canvas, const Rect& area, const RgbColor& color);
/// Between canvases of one layout.
void copy_rect(const Canvas& from, const Rect& area, const Canvas& to, int left, int top);

/// A copy of the samples as [height, width, channels].
Array array_of(const Canvas& canvas);
/// Fills a planar canvas from such an array of its size and type, which may be in BGR.
void copy_from_array(const Array& samples, bool bgr, const Canvas& canvas);

}  // namespace stoker
