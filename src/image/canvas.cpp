#include "image/canvas.h"

#include <cstring>

namespace stoker {

void fill_rect(const Canvas& canvas, const Rect& area, const RgbColor& color) {
  if (area.width() <= 0 || area.height() <= 0) return;
  for (int c = 0; c < canvas.channels; ++c) {
    const auto value = static_cast<std::uint8_t>(color[canvas.channel_of(c)]);
    if (canvas.interleaved) {
      for (int x = area.left; x < area.right; ++x) *canvas.at(c, x, area.top) = value;
    } else {
      for (int y = area.top; y < area.bottom; ++y) {
        std::memset(canvas.at(c, area.left, y), value, area.width());
      }
    }
  }
  if (!canvas.interleaved) return;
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
  for (int c = 0; c < planes; ++c) {
    for (int y = 0; y < area.height(); ++y) {
      std::memcpy(to.at(c, left, top + y), from.at(c, area.left, area.top + y),
                  area.width() * to.channels / planes);
    }
  }
}

}  // namespace stoker
