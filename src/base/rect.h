#pragma once

#include <algorithm>

namespace stoker {

/// Half-open.
struct Rect {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;
  int width() const { return right - left; }
  int height() const { return bottom - top; }
  bool empty() const { return width() <= 0 || height() <= 0; }
  Rect shifted(int x, int y) const { return {left + x, top + y, right + x, bottom + y}; }
  /// The part that lies within `other` too, which may be empty.
  Rect within(const Rect& other) const {
    return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
            std::min(bottom, other.bottom)};
  }
  bool operator==(const Rect&) const = default;
};

}  // namespace stoker
