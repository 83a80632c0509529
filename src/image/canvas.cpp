#include "image/canvas.h"

#include <cstring>

#include "base/copy_row.h"

namespace stoker {
namespace {

template <class T>
void fill_planes(const Canvas& canvas, const Rect& area, const RgbColor& color) {
  for (int c = 0; c < canvas.channels; ++c) {
    const T value = rounded_to<T>(canvas.fill_of(c, color));
    const int rows_at_once = area.width() == canvas.width ? area.height() : 1;
    for (int y = area.top; y < area.bottom; y += rows_at_once)
      std::fill_n(canvas.samples_at<T>(c, area.left, y), area.width() * rows_at_once, value);
  }
}

}  // namespace

void fill_rect(const Canvas& canvas, const Rect& area, const RgbColor& color) {
  if (area.width() <= 0 || area.height() <= 0) return;
  if (!canvas.interleaved) {
    return with_sample_type(canvas.sample_bytes,
                            [&]<class T>(T /*type*/) { fill_planes<T>(canvas, area, color); });
  }
  for (int c = 0; c < canvas.channels; ++c) {
    const auto value = static_cast<std::uint8_t>(color[canvas.channel_of(c)]);
    for (int x = area.left; x < area.right; ++x) *canvas.at(c, x, area.top) = value;
  }
  // Only the first row is filled so far.
  for (int y = area.top + 1; y < area.bottom; ++y) {
    std::memcpy(canvas.at(0, area.left, y), canvas.at(0, area.left, area.top),
                static_cast<std::size_t>(area.width()) * canvas.channels);
  }
}

void fill_around(const Canvas& canvas, const Rect& area, const RgbColor& color) {
  fill_rect(canvas, {0, 0, canvas.width, area.top}, color);
  fill_rect(canvas, {0, area.top, area.left, area.bottom}, color);
  fill_rect(canvas, {area.right, area.top, canvas.width, area.bottom}, color);
  fill_rect(canvas, {0, area.bottom, canvas.width, canvas.height}, color);
}

void copy_rect(const Canvas& from, const Rect& area, const Canvas& to, int left, int top) {
  if (area.width() <= 0) return;
  const int planes = to.interleaved ? 1 : to.channels;
  const std::size_t pixel_bytes = std::size_t{1} * to.channels / planes * to.sample_bytes;
  const std::size_t bytes = area.width() * pixel_bytes;
  const std::size_t from_step = from.width * pixel_bytes;
  const std::size_t to_step = to.width * pixel_bytes;
  for (int c = 0; c < planes && area.height() > 0; ++c) {
    const std::uint8_t* in = from.at(c, area.left, area.top);
    std::uint8_t* out = to.at(c, left, top);
    for (std::size_t y = 0, height = area.height(); y < height; ++y)
      copy_row(in + y * from_step, bytes, out + y * to_step);
  }
}

Array array_of(const Canvas& canvas) {
  Array samples(canvas.samples().dtype(), {canvas.height, canvas.width, canvas.channels});
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) {
    const std::size_t step = canvas.interleaved ? canvas.channels : 1;
    for (int c = 0; c < canvas.channels; ++c) {
      const T* from = canvas.samples_at<T>(c, 0, 0);
      T* to = &samples.values<T>()[c];
      for (std::size_t i = 0, count = canvas.pixels(), channels = canvas.channels; i < count; ++i)
        to[i * channels] = from[i * step];
    }
  });
  return samples;
}

void copy_from_array(const Array& samples, bool bgr, const Canvas& canvas) {
  with_sample_type(canvas.sample_bytes, [&]<class T>(T /*type*/) {
    for (int c = 0; c < canvas.channels; ++c) {
      const T* from = &samples.values<T>()[bgr ? 2 - c : c];
      T* to = canvas.samples_at<T>(c, 0, 0);
      for (std::size_t i = 0, count = canvas.pixels(), channels = canvas.channels; i < count; ++i)
        to[i] = from[i * channels];
    }
  });
}

}  // namespace stoker
