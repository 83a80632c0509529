#pragma once

// The two passes of Pillow's resample, for one row each. Weights have 22 fractional bits.

#include <cstddef>
#include <cstdint>

namespace stoker {

constexpr int kExactFractionBits = 22;
/// Both functions work on a multiple of this many outputs, and their buffers must hold as many.
constexpr int kExactLanes = 16;

/// Output x is a sum of `taps` bytes from `row[first[x]]` on. `weights` has the first tap of all
/// outputs, then the second, and so on. Three more bytes than those may be read.
void filter_row_across(const std::uint8_t* row, const std::int32_t* first,
                       const std::int32_t* weights, int taps, int outputs, std::uint8_t* out);

/// Output x is a sum of `taps` bytes from `row[x]` down. Rows lie `stride` apart, and weights
/// `weight_stride`.
void filter_row_down(const std::uint8_t* row, std::ptrdiff_t stride, const std::int32_t* weights,
                     std::ptrdiff_t weight_stride, int taps, int outputs, std::uint8_t* out);

/// Joins three rows, which lie `stride` apart, into one of `width` pixels.
void interleave_rows(const std::uint8_t* rows, std::size_t stride, std::size_t width,
                     std::uint8_t* out);

}  // namespace stoker
