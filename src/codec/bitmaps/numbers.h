#pragma once

// Small numbers as bitmaps, in about the room of Huffman codes. A number's code is Elias's gamma
// code, but the codes of a list are cut into levels: the first bits of all of them, then the next
// bits of those that go on, and so forth. Each level is then decoded by one operation, which
// spreads packed values over a bitmap's set bits, a vector at a time. No count is stored; each
// follows from the bitmap before. docs/format.md specifies the bytes.

#include <span>
#include <string_view>

#include "base/scratch.h"
#include "stoker/array.h"

namespace stoker {

/// The functions here may touch this many elements after any span that they are given.
constexpr std::size_t kBitmapOverread = 64;
/// No longer list can be written.
constexpr std::size_t kMostNumbers = 1 << 15;

/// A list's items from `begin` to `end`, of `count` in all.
struct Slice {
  unsigned begin;
  unsigned end;
  unsigned count;

  unsigned size() const { return end - begin; }
  Slice times(unsigned factor) const { return {begin * factor, end * factor, count * factor}; }
};

/// Appends a list of numbers, none of which is zero. It overwrites them.
void append_numbers(std::span<std::int16_t> numbers, Bytes& out);
/// Returns a slice of such a list, in `memory`. `rest` is moved past the list if all of it is read.
/// Throws DataError.
const std::int16_t* read_numbers(ByteSpan& rest, Slice slice, Scratch<std::int16_t>& memory);

/// The same for any values, in the form that suits their size.
void append_values(std::span<std::int16_t> values, Bytes& out);
void read_values(ByteSpan& rest, std::span<std::int16_t> values, Scratch<std::int16_t>& memory);
void read_values(ByteSpan& rest, std::span<std::int8_t> values, Scratch<std::int16_t>& memory);

/// Throws the DataError for tiles that no packer has written.
[[noreturn]] void fail_tiles(std::string_view cause);

}  // namespace stoker
