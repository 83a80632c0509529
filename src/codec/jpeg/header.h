#pragma once

// Reads a JPEG's segments up to its first scan, and decides who decodes it. The scan is a sequence
// of MCUs (minimum coded units): each holds the 8x8 blocks of all components for one small
// rectangle of the image. Stoker's own decoder takes only the common kinds of file, marked
// `baseline`. Anything unusual merely clears that mark, and libjpeg then accepts or refuses the
// file.

#include <array>
#include <cstddef>

#include "codec/planes.h"
#include "stoker/array.h"
#include "stoker/size.h"

namespace stoker {

/// A JPEG's size, and the blocks that its samples are cut into.
struct JpegFrame {
  int width = 0;
  int height = 0;
  int orientation = 1;
  /// Gray, or YCbCr in 4:4:4, 4:2:2, 4:4:0 or 4:2:0. Rgb stands for all else: RGB, CMYK and rare
  /// samplings, which libjpeg converts for us.
  ColorModel model = ColorModel::Rgb;
  /// Luma blocks per MCU.
  int blocks_x = 1;
  int blocks_y = 1;

  int component_count() const { return model == ColorModel::Gray ? 1 : 3; }
  int luma_blocks() const { return blocks_x * blocks_y; }
  int mcu_blocks() const { return luma_blocks() + component_count() - 1; }
  /// The component of an MCU's n-th block.
  int component_of(int block) const {
    return block < luma_blocks() ? 0 : block - luma_blocks() + 1;
  }
  int mcu_columns() const { return divide_up(width, 8 * blocks_x); }
  int mcu_rows() const { return divide_up(height, 8 * blocks_y); }
  /// A component's blocks in one MCU, and in the whole image.
  Size blocks_of_mcu(int component) const {
    return component == 0 ? Size{blocks_x, blocks_y} : Size{1, 1};
  }
  Size blocks_of(int component) const {
    const Size each = blocks_of_mcu(component);
    return {mcu_columns() * each.width, mcu_rows() * each.height};
  }

  /// The planes that decoding at 1/reduction gives, as libjpeg sizes them.
  Sampling sampling(int reduction) const;
  /// The samples along a side of a component's block in those planes: 1, 2, 4 or 8.
  int block_side(int component, int reduction) const {
    return 8 / reduction * (component == 0 ? 1 : blocks_x / sampling(reduction).chroma_x);
  }

  bool operator==(const JpegFrame&) const = default;
};

/// What a JPEG says before its first scan. The spans point into the file.
struct JpegHeader : JpegFrame {
  struct Component {
    /// 64 values in zigzag order, of one byte or two.
    ByteSpan quantizer;
    /// 16 counts of codes by length, then the symbols.
    ByteSpan dc_codes;
    ByteSpan ac_codes;
  };

  /// Gray or YCbCr in one sequential Huffman scan, with all its tables: Stoker's decoder reads it.
  bool baseline = false;

  // Set only if `baseline`.
  std::array<Component, 3> components{};
  /// In MCUs; 0 without restart markers.
  int restart_interval = 0;
  /// From the first entropy-coded byte to the end of the file.
  ByteSpan scan;
};

/// Throws DataError if the header is damaged, or is of a kind that libjpeg cannot decode either.
JpegHeader parse_jpeg_header(ByteSpan file);

/// Throws the DataError for a JPEG that is cut short or corrupt.
[[noreturn]] void fail_damaged_jpeg(std::string_view cause);

}  // namespace stoker
