#pragma once

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

/// A width and a height, in pixels.
struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
