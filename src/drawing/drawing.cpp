#include "drawing/drawing.h"

#include <algorithm>

#include "drawing/font.h"

namespace stoker::drawing {
namespace {

/// In UTF-8, all other bytes go on with a letter.
bool starts_a_letter(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

Drawing::Drawing(int width, int height) : pixels_(DType::UInt8, {height, width, 3}) {
  std::ranges::fill(pixels_.values<std::uint8_t>(), 255);
}

Drawing::Drawing(const Array& picture, int width, int height) : Drawing(width, height) {
  const Shape& shape = picture.shape();
  // Each new pixel is the mean of the old ones that it covers, and covers at least one.
  const auto covered = [](std::int64_t place, std::int64_t old_size, std::int64_t new_size) {
    const std::int64_t first = place * old_size / new_size;
    return std::pair(first, std::max((place + 1) * old_size / new_size, first + 1));
  };
  const ByteSpan in = picture.bytes();
  std::uint8_t* out = pixels_.values<std::uint8_t>().data();
  for (int y = 0; y < height; ++y) {
    const auto [top, bottom] = covered(y, shape[0], height);
    for (int i = 0; i < 3 * width; ++i) {
      const auto [left, right] = covered(i / 3, shape[1], width);
      std::int64_t sum = 0;
      for (std::int64_t row = top; row < bottom; ++row) {
        for (std::int64_t column = left; column < right; ++column)
          sum += in[(row * shape[1] + column) * shape[2] + i % shape[2]];
      }
      *out++ = static_cast<std::uint8_t>(sum / ((bottom - top) * (right - left)));
    }
  }
}

void Drawing::blend(Point at, const Ink& ink, double share) {
  if (at.x < 0 || at.y < 0 || at.x >= width() || at.y >= height()) return;
  std::uint8_t* pixel =
      &pixels_.values<std::uint8_t>()[(std::size_t{1} * at.y * width() + at.x) * 3];
  for (int c = 0; c < 3; ++c)
    pixel[c] = static_cast<std::uint8_t>((1 - share) * pixel[c] + share * ink[c]);
}

void Drawing::fill(Point start, Point end, const Ink& ink) {
  for (int y = std::max(start.y, 0); y < std::min(end.y, height()); ++y) {
    for (int x = std::max(start.x, 0); x < std::min(end.x, width()); ++x) blend({x, y}, ink, 1);
  }
}

void Drawing::outline(Point start, Point end, const Ink& ink, int thickness) {
  const int more = thickness - 1;
  const Point from{start.x - more, start.y - more};
  const Point to{end.x + more, end.y + more};
  fill(from, {to.x, start.y + 1}, ink);
  fill(from, {start.x + 1, to.y}, ink);
  fill({from.x, end.y - 1}, to, ink);
  fill({end.x - 1, from.y}, to, ink);
}

void Drawing::dot(Point center, const Ink& ink) {
  fill({center.x - 2, center.y - 1}, {center.x + 3, center.y + 2}, ink);
  fill({center.x - 1, center.y - 2}, {center.x + 2, center.y + 3}, ink);
}

Point size_of_text(std::string_view text, int zoom) {
  const auto letters = static_cast<int>(std::ranges::count_if(text, starts_a_letter));
  return {zoom * (letters * (kGlyphWidth + 1) + 1), zoom * (kGlyphHeight + 2)};
}

void Drawing::write(std::string_view text, Point corner, const Ink& paper, int zoom) {
  const Point size = size_of_text(text, zoom);
  fill(corner, {corner.x + size.x, corner.y + size.y}, paper);
  const bool is_dark = 3 * paper[0] + 6 * paper[1] + paper[2] < 1200;
  const Ink ink = is_dark ? kWhite : Ink{};
  for (const char letter : text) {
    if (!starts_a_letter(letter)) continue;
    for (int y = 0; y < kGlyphHeight; ++y) {
      for (int x = 0; x < kGlyphWidth; ++x) {
        const Point dot{corner.x + zoom * (1 + x), corner.y + zoom * (1 + y)};
        if (glyph_has_ink(letter, x, y)) fill(dot, {dot.x + zoom, dot.y + zoom}, ink);
      }
    }
    corner.x += zoom * (kGlyphWidth + 1);
  }
}

void Drawing::paste(const Drawing& other, Point corner) {
  const std::uint8_t* in = other.pixels_.bytes().data();
  for (int y = 0; y < other.height(); ++y) {
    for (int x = 0; x < other.width(); ++x, in += 3)
      blend({corner.x + x, corner.y + y}, {in[0], in[1], in[2]}, 1);
  }
}

}  // namespace stoker::drawing
