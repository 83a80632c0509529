#pragma once

// COCO's two ways to give a mask, with the very pixels that pycocotools gives them.

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/record.h"

namespace stoker {

/// The outlines of one object, held in fifths of a pixel, which is all that filling uses.
class Polygons {
 public:
  /// x, y, x, y, ... in pixels. Throws DataError for an absurd coordinate.
  void add(std::span<const double> outline);
  bool empty() const { return data_.empty(); }
  /// The union of their insides.
  Mask fill(int width, int height) const;

 private:
  /// For each outline, its count of values and then those.
  std::vector<std::int32_t> data_;
};

/// The runs in the text form of a run-length code. Throws DataError.
std::vector<std::uint32_t> parse_compact_runs(std::string_view text);

}  // namespace stoker
