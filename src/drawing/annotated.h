#pragma once

// Draws a picture with a record's boxes, masks and keypoints on it.

#include <set>

#include "drawing/drawing.h"
#include "stoker/record.h"

namespace stoker::drawing {

/// Returns a bright colour. Those of neighbouring numbers lie far apart on the wheel of hues.
Ink color_for(std::int64_t label);
/// Returns a class's name as far as the font can show it, and else with its number.
std::string drawn_name(const Schema& schema, std::int64_t label);
/// Letters are drawn this many times their size on a picture with this longer side.
inline int zoom_for(int side) { return 1 + side / 800; }

struct Annotated {
  Drawing drawing;
  /// These classes have a box or a part of a segmentation that no name stands beside.
  std::set<std::int64_t> unnamed{};
};

/// `picture` is [height, width, channels], and comes out with the longer side `side`. The record's
/// annotations are in pixels of an image whose longer side is `annotated_side`. Throws UsageError
/// if they do not fit each other.
Annotated draw_annotated(const Array& picture, int side, const Record& record, int annotated_side,
                         const Schema& schema);

/// Makes one box stand out in such a drawing. What lies outside the image is drawn at its edge.
void mark_box(Drawing& image, const Record& record, std::size_t box, int annotated_side);

}  // namespace stoker::drawing
