#pragma once

// The kernel that decodes runs of MCUs. Each Huffman symbol starts where the last one ended, so a
// single run leaves the processor mostly idle. Here up to kLanes runs, one per lane, take turns
// symbol by symbol, and their work overlaps. A lane's place is a single number that counts through
// the coefficients of a strip of blocks. A table by that number gives the next Huffman table and
// the slot where the IDCT wants the value, so the loop has no branch for the end of a block. When a
// lane's strip is full, its DC differences are summed, the IDCT writes its pixels, and the lane
// goes on with its next strip or a new run.

#include <array>
#include <cstdint>
#include <span>

#include "codec/jpeg/block_group.h"
#include "codec/jpeg/huffman.h"

namespace stoker {

constexpr int kLanes = 4;
/// A lane's strip goes through the IDCT when it is full, while it is still in the L1 cache.
constexpr int kStripBlocks = 32;
/// Coefficient positions count through a strip, which always ends here.
constexpr int kStripEnd = kStripBlocks * 64;
/// How far a lane can get past the end before the others stop.
constexpr int kStripSlack = 32;
/// The most that one strip can read before its end is checked.
constexpr std::size_t kStreamPadding = kStripEnd * kMaxSymbolBytes + 16;

/// Neighbouring MCUs of one row, with no restart marker between them.
struct Run {
  /// In the unstuffed stream.
  std::int64_t first_bit = 0;
  std::int64_t end_bit = 0;
  int row = 0;
  int column = 0;
  int mcus = 0;
  std::array<std::int16_t, 3> dc{};
};

/// Everything that the inner loop touches, in one block, so that one register reaches it all.
struct LaneMemory {
  /// Groups of blocks. The spare slots take the writes of a lane that has finished.
  alignas(64) std::array<std::array<std::int16_t, kStripEnd + 32>, kLanes> coefficients{};
  /// By component.
  std::array<Quantizer, 3> quantizers{};
  /// By position: the Huffman table that is next, and the slot of the coefficient just before.
  struct Position {
    std::uint16_t table;
    std::uint16_t slot;
  };
  std::array<Position, kStripEnd + kStripSlack> positions{};
  std::array<const std::uint8_t*, kLanes> at{};
  bool invalid = false;
  HuffmanCache huffman;
};

/// MCUs per strip, which make whole groups of each component.
constexpr int strip_mcus(int mcu_blocks) {
  return kStripBlocks / mcu_blocks / kGroupBlocks * kGroupBlocks;
}

/// The slot of the DC coefficient of the n-th block of a strip's MCU. A strip has the rows of luma
/// blocks first, and then a row for each other component.
inline int slot_in_strip(const JpegFrame& frame, int mcu, int block) {
  const int across = frame.blocks_of_mcu(frame.component_of(block)).width;
  const int first_of_row = block - block % across;
  const int number = first_of_row * strip_mcus(frame.mcu_blocks()) + mcu * across + block % across;
  return number / kGroupBlocks * kGroupCoefficients + number % kGroupBlocks * kPatchCoefficients;
}

/// Decodes the runs into `planes`, which must cover them. `memory` must be set up for the header,
/// with all coefficients zero. Returns false, and leaves coefficients behind, if the stream holds
/// an invalid code or a run passes its end.
bool decode_runs(const JpegHeader& header, const std::uint8_t* stream, std::span<const Run> runs,
                 LaneMemory& memory, const Planes& planes);

}  // namespace stoker
