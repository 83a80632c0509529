#pragma once

// A JPEG's scan cannot be entered in the middle: its codes vary in length, and each block's DC
// value is stored as a difference from the one before. A seek index supplies what is missing. For
// every few MCUs of each row it holds the position in bits and the DC predictors. All entries have
// the same width, the fewest bits that this image needs, so any one can be read directly. The
// interval is chosen to keep the index near a twentieth of the scan's size. docs/format.md
// specifies the bytes.

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/payload.h"
#include "codec/jpeg/header.h"

namespace stoker {

/// All that is needed to start decoding at an MCU.
struct SeekPoint {
  /// From the start of the scan as it is in the file, stuffing and markers included.
  std::uint64_t bit = 0;
  /// Each component's DC predictor.
  std::array<std::int16_t, 3> dc{};
};

/// The number of MCUs between points that keeps this file's index small beside the file.
int choose_seek_interval(const JpegHeader& header);

/// `points` has one for every `interval` MCUs of each row, then one for the end of the scan.
Bytes encode_seek_index(const JpegHeader& header, int interval, std::span<const SeekPoint> points);

/// A view of an encoded index.
class SeekIndex {
 public:
  static constexpr std::size_t kHeaderBytes = 13;

  /// Empty if there is no index or it is of a later version, so that libjpeg takes over.
  /// Throws DataError if it does not fit the image.
  static std::optional<SeekIndex> parse(const Payload& all, const JpegHeader& header);

  int interval() const { return interval_; }
  /// Makes the points of these rows, and the one after them, available until the record is next
  /// read. An index that is in memory needs no such call.
  void load_rows(int top, int bottom);
  /// The point at MCU n * interval() of a row. One past a row's last is the next row's first.
  SeekPoint point(int row, int n) const;

 private:
  Payload bytes_;
  /// The entries at hand, and the number of bits that come before them.
  ByteSpan entries_;
  std::uint64_t skipped_bits_ = 0;
  int interval_ = 0;
  int per_row_ = 0;
  int position_bits_ = 0;
  int entry_bits_ = 0;
  std::array<int, 3> dc_bits_{};
  std::array<int, 3> dc_lowest_{};
};

/// Throws the DataError for an index that contradicts its JPEG.
[[noreturn]] void fail_seek_index();

}  // namespace stoker
