#pragma once

#include <array>
#include <string_view>

#include "stoker/array.h"

namespace stoker::drawing {

using Ink = std::array<std::uint8_t, 3>;
constexpr Ink kWhite{255, 255, 255};

struct Point {
  int x;
  int y;
};

/// An RGB picture to draw on. Whatever falls outside it is left out.
class Drawing {
 public:
  /// A white one.
  Drawing(int width, int height);
  /// A picture, uint8 [height, width, 1 or 3], at another size.
  Drawing(const Array& picture, int width, int height);

  int width() const { return static_cast<int>(pixels_.shape()[1]); }
  int height() const { return static_cast<int>(pixels_.shape()[0]); }
  const Array& pixels() const { return pixels_; }

  /// `share`, from 0 to 1, is how much of the pixel the ink takes.
  void blend(Point at, const Ink& ink, double share);
  /// In these two, `end` lies just outside the rectangle. A thick line grows outwards.
  void fill(Point start, Point end, const Ink& ink);
  void outline(Point start, Point end, const Ink& ink, int thickness);
  void dot(Point center, const Ink& ink);
  /// Writes on a strip of `paper`. A letter outside ASCII shows as "?". Each
  /// dot of a letter is `zoom` pixels wide.
  void write(std::string_view text, Point corner, const Ink& paper, int zoom);
  void paste(const Drawing& other, Point corner);

 private:
  Array pixels_;
};

/// Returns the width and the height of the strip that Drawing::write() fills.
Point size_of_text(std::string_view text, int zoom);

}  // namespace stoker::drawing
