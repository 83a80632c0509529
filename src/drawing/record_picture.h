#pragma once

#include "drawing/drawing.h"
#include "stoker/dataset.h"

namespace stoker::drawing {

/// Draws a record's image with its annotations just as they are stored, with the longer side
/// `side`. A large image is never held whole. Throws DataError.
Drawing draw_record(const Dataset& dataset, std::size_t index, int side,
                    std::optional<std::size_t> marked_box);

}  // namespace stoker::drawing
