#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

/// unfilter_png_row() may read and write this far past the end of a row.
constexpr std::size_t kPngRowSlack = 64;

/// Undoes a PNG's filter, 0 to 4, on the first `bytes` of a row. `above` is the finished row before
/// it, and a pixel has up to 8 bytes. `out` may overlap `in` if it starts kPngRowSlack bytes or
/// more before it.
void unfilter_png_row(int filter, const std::uint8_t* in, const std::uint8_t* above,
                      std::uint8_t* out, std::size_t bytes, int pixel_bytes);

}  // namespace stoker
