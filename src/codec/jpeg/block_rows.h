#pragma once

#include <cstring>
#include <functional>

#include "codec/jpeg/block_group.h"
#include "codec/jpeg/header.h"

namespace stoker {

/// The coefficients of a few rows of MCUs. A whole JPEG is read or written one such band at a time.
class BlockRows {
 public:
  static constexpr int kMcuRows = 8;
  using Visit = std::function<void(const BlockRows& rows)>;

  /// Where one block of each MCU of a row lies.
  struct Place {
    BlockGroup* groups;
    int component;
    /// It is the block `first + mcu * step` of its row.
    int first;
    int step;

    unsigned column(int mcu) const { return first + mcu * step; }
    std::int16_t* of(int mcu) const { return block_in_row(groups, column(mcu)); }
  };

  /// Stands for the rows of MCUs from `top` on. The coefficients are left as they happen to be.
  void reset(const JpegFrame& frame, int top) {
    frame_ = frame;
    top_ = top;
    count_ = 0;
    for (int c = 0; c < frame.component_count(); ++c) {
      first_[c] = count_;
      count_ += static_cast<std::size_t>(groups_across(c)) * rows_of(c);
    }
    groups_ = memory_.get(count_);
  }
  /// All of its coefficients.
  ByteSpan bytes() const {
    return {reinterpret_cast<const std::uint8_t*>(groups_), count_ * sizeof(BlockGroup)};
  }
  void clear() { std::memset(groups_, 0, count_ * sizeof(BlockGroup)); }

  const JpegFrame& frame() const { return frame_; }
  /// The rows of MCUs that it holds.
  int top() const { return top_; }
  int bottom() const { return std::min(top_ + kMcuRows, frame_.mcu_rows()); }

  /// The first row of a component's blocks that it holds, and their number.
  int top_of(int component) const { return top_ * frame_.blocks_of_mcu(component).height; }
  int rows_of(int component) const {
    return (bottom() - top_) * frame_.blocks_of_mcu(component).height;
  }
  int groups_across(int component) const {
    return divide_up(frame_.blocks_of(component).width, kGroupBlocks);
  }
  /// The groups of row y of a component's blocks.
  BlockGroup* row(int component, int y) const {
    return groups_ + first_[component] +
           std::ptrdiff_t{y - top_of(component)} * groups_across(component);
  }

  /// For each block of an MCU of this row, in the order of the scan.
  std::array<Place, 6> places(int mcu_row) const {
    std::array<Place, 6> all{};
    for (int block = 0; block < frame_.mcu_blocks(); ++block) {
      const int c = frame_.component_of(block);
      const Size each = frame_.blocks_of_mcu(c);
      const int y = mcu_row * each.height + block / each.width % each.height;
      all[block] = {row(c, y), c, block % each.width, each.width};
    }
    return all;
  }

 private:
  JpegFrame frame_;
  int top_ = 0;
  std::array<std::size_t, 3> first_{};
  std::size_t count_ = 0;
  BlockGroup* groups_ = nullptr;
  Scratch<BlockGroup> memory_;
};

}  // namespace stoker
