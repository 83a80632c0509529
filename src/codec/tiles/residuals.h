#pragma once

// A sample is predicted as left + above - above left, where samples outside the tile are 0. Undoing
// that is a running sum along the row, plus the row above, and both suit SIMD. Red and blue keep
// only the difference between their residual and green's. The sums wrap around, and a float counts
// as the integer that has its bits.
//
// The residuals of a tile lie band after band. Those of more than a byte are folded, so that small
// ones of either sign have small values, and split: first come the lowest bytes of all, then the
// next. Each of those groups suits a Huffman table of its own.

#include "codec/tiles/header.h"

namespace stoker {

/// A kernel may read this far past the residuals.
constexpr std::size_t kResidualOverread = 64;

/// Writes the residuals of the tile `area`.
void take_residuals(const TilesHeader& header, const Planes& planes, const Rect& area,
                    std::uint8_t* residuals);

/// Restores the first `rows` rows of the tile, for as many bands as `planes` has. It may write 63
/// bytes past the end of each row.
void add_up_residuals(const TilesHeader& header, const std::uint8_t* residuals, const Rect& area,
                      int rows, const Planes& planes);

}  // namespace stoker
