#pragma once

// Huffman encoding with a JPEG's own tables. Stored files come back through this code, so its
// output must never change.
//
// Given the coefficients and the tables, an encoder has only these choices: between two codes that
// mean the same, whether to code sixteen zeros that no coefficient follows, and what to put before
// a restart marker. can_use_tables() rules out the first, and a JpegWalker notices the others. So a
// scan that passes both is written again bit for bit, which is known without the cost of writing
// it.

#include "codec/jpeg/block_rows.h"

namespace stoker {

/// Appends a baseline JPEG's scan to a file. The byte that the last MCU leaves incomplete, if there
/// is one, is left out. Coefficients that the tables cannot express give wrong bytes, but no error.
class ScanWriter {
 public:
  /// Whether each symbol has one code, and no value has more than the 11 bits that JPEG allows.
  static bool can_use_tables(const JpegHeader& header);

  /// `file` must outlive it.
  ScanWriter(const JpegHeader& header, Bytes& file);

  /// Takes the rows from the top down.
  void write(const BlockRows& rows);
  /// Whether these bytes begin with the bits that were left out.
  bool is_continued_by(ByteSpan rest) const;

  /// By symbol: its code with room for its value's bits, above a byte that has their length.
  using Codes = std::array<std::uint64_t, 256>;
  struct State {
    Bytes& file;
    int restart_interval;
    std::array<Codes, 3> dc_codes{};
    std::array<Codes, 3> ac_codes{};
    std::array<std::int16_t, 3> dc{};
    std::int64_t mcus = 0;
    /// The low `count` bits, at most 7, are not yet in the file.
    std::uint64_t bits = 0;
    unsigned count = 0;
    Scratch<std::uint8_t> unstuffed{};
    Scratch<std::uint64_t> masks{};
  };

 private:
  State state_;
};

}  // namespace stoker
