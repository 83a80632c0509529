#pragma once

// How a JPEG's coefficients lie in memory, which is how the IDCT wants them. It takes four
// neighbouring blocks of a row at a time: a group. Each block is cut into eight patches of two rows
// and four columns, which fill 128 bits. A group has the first patch of each of its blocks, then
// the second of each, and so on. Two patches make a quadrant, and the first quadrant has the low
// frequencies, which often are all that there is.

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/bytes.h"

namespace stoker {

constexpr int kGroupBlocks = 4;
constexpr int kGroupCoefficients = kGroupBlocks * 64;
constexpr int kPatchCoefficients = 8;

/// Where a coefficient of a group's first block lies. Each further block's is a patch later.
constexpr int coefficient_slot(int row, int column) {
  // The IDCT multiplies pairs of columns: 0 and 2, 1 and 3, 6 and 4, 7 and 5.
  constexpr std::array kPlaceOfColumn{0, 2, 1, 3, 1, 3, 0, 2};
  const int patch = row / 4 * 4 + column / 4 * 2 + row / 2 % 2;
  return patch * kGroupBlocks * kPatchCoefficients + row % 2 * 4 + kPlaceOfColumn[column];
}

/// coefficient_slot() in the zigzag order of the file.
constexpr std::array<std::uint8_t, 64> kZigzagSlots = [] {
  std::array<std::uint8_t, 64> slots{};
  int next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      slots[next++] = static_cast<std::uint8_t>(coefficient_slot(row, diagonal - row));
    }
  }
  return slots;
}();

struct alignas(64) BlockGroup {
  std::array<std::int16_t, kGroupCoefficients> coefficients;
};

/// The coefficients of a block in a row of groups, to be indexed by their slots.
template <class Group>
auto* block_in_row(Group* groups, std::size_t column) {
  return &groups[column / kGroupBlocks].coefficients[column % kGroupBlocks * kPatchCoefficients];
}

/// A component's quantisation table, as the eight patches of one block.
struct alignas(16) Quantizer {
  std::array<std::int16_t, 64> steps{};

  Quantizer() = default;
  /// `table` has 64 values in zigzag order, of one byte or two.
  explicit Quantizer(ByteSpan table) {
    for (std::size_t k = 0; k < 64; ++k) {
      const int slot = kZigzagSlots[k];
      steps[slot / (kGroupBlocks * kPatchCoefficients) * kPatchCoefficients +
            slot % kPatchCoefficients] =
          static_cast<std::int16_t>(table.size() == 64 ? table[k] : load_big16(&table[2 * k]));
    }
  }
};

}  // namespace stoker
