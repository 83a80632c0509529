#pragma once

#include <cstdint>

namespace stoker {

/// The arithmetic of BlockOrder.
///
/// The blocks are laid in a random row, and that row is cut into a stretch per lane. A lane starts
/// a little way into its stretch and wraps around, so that the lanes do not all need a new block at
/// once. These cuts part some blocks into pieces, and records are shuffled within a piece.
class Blocks {
 public:
  /// Neighbouring records, which one lane visits one after another.
  struct Piece {
    std::uint64_t first;
    std::uint64_t size;
    /// How many of them the lane has had before this position.
    std::uint64_t visited;
  };

  Blocks(std::uint64_t records, std::uint64_t lanes, std::uint64_t block_records,
         std::uint64_t seed)
      : records_(records), lanes_(lanes), block_(block_records), seed_(seed) {}

  std::uint64_t lanes() const { return lanes_; }
  std::uint64_t block_records() const { return block_; }
  Piece piece(std::uint64_t epoch, std::uint64_t position) const;
  std::uint64_t index(std::uint64_t epoch, std::uint64_t position) const;

 private:
  std::uint64_t records_;
  std::uint64_t lanes_;
  std::uint64_t block_;
  std::uint64_t seed_;
};

}  // namespace stoker
