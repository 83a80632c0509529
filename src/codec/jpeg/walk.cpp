#include "codec/jpeg/walk.h"

#include <algorithm>
#include <cstring>

#include "codec/jpeg/unstuff.h"

namespace stoker {
namespace {

/// The most that one MCU can read before its end is checked.
constexpr std::size_t kPadding = 6 * 64 * kMaxSymbolBytes + 16;
/// A refill gives 56 bits, which must last for three leaps.
constexpr int kMaxLeap = 18;
/// A shorter scan is walked sooner than its leaps are built.
constexpr std::size_t kMinScanForLeaps = 8 << 10;
constexpr JpegWalker::Leap kNoLeap{0, 64, 0};

JpegWalker::Leap leap_at(const HuffmanTables& tables, int table, unsigned window) {
  constexpr int kBits = JpegWalker::kLeapBits;
  JpegWalker::Leap leap{};
  while (leap.bits < kBits && leap.end == 0 && leap.advance < 64) {
    const std::size_t at =
        table / sizeof(Code) + ((window << leap.bits) % (1U << kBits) >> (kBits - kLookupBits));
    const Code& code = tables.quick[at];
    if (code.advance == 0 || leap.bits + tables.lengths[at] > kBits ||
        leap.bits + code.bits > kMaxLeap)
      break;
    leap.bits += code.bits;
    if (code.jump == 0) {
      leap.advance += code.advance;
    } else {
      leap.end = 1;
    }
  }
  return leap.bits == 0 ? kNoLeap : leap;
}

/// The entropy-coded data from the scan's start or a restart marker up to the next marker.
class Segment {
 public:
  Segment(ByteSpan scan, std::size_t offset, std::uint8_t* memory)
      : offset_(offset),
        size_(unstuff(scan.subspan(offset), memory)),
        start_(memory),
        at_(memory),
        window_(open_window(memory, 0)),
        next_stuffed_(find_stuffed(0)) {}

  /// Where the following marker is in the scan.
  std::size_t end() const { return offset_ + size_.read; }
  bool overran() const { return position() > size_.written * 8; }

  /// The current position in the scan as the file has it.
  std::uint64_t scan_bit() {
    for (; next_stuffed_ < position() / 8; ++stuffed_)
      next_stuffed_ = find_stuffed(next_stuffed_ + 1);
    return (offset_ + stuffed_) * 8 + position();
  }

  std::size_t stray_bytes() const {
    return std::count_if(start_ + (position() + 7) / 8, start_ + size_.written,
                         [](std::uint8_t byte) { return byte != 0; });
  }

  /// False if a run of zeros reaches past the block, which libjpeg lets pass.
  bool skip_block(const HuffmanTables& tables, const JpegWalker::Leaps& leaps, int component,
                  std::int16_t& dc) {
    std::uint64_t window = window_;
    const std::uint8_t* at = at_;
    std::uint64_t k = 0;
    bool invalid = false;
    refill(window, at);
    std::uint32_t value = decode_symbol(tables, tables.dc[component], window, at, k, invalid);
    dc = static_cast<std::int16_t>(dc + value);
    for (unsigned leaps_left = 2; k < 64;) {
      const JpegWalker::Leap& leap = leaps[window >> (64 - JpegWalker::kLeapBits)];
      if (k + leap.advance < 64) {
        window <<= leap.bits;
        k += leap.advance;
        if (leap.end != 0) {
          k = 64;
          break;
        }
      } else {  // a block that has no end marker stops at its last coefficient, in mid-leap
        value = decode_symbol(tables, tables.ac[component], window, at, k, invalid);
      }
      if (--leaps_left == 0) {
        refill(window, at);
        leaps_left = 3;
      }
    }
    window_ = window;
    at_ = at;
    corrupt_ = corrupt_ || invalid || (k > 64 && static_cast<std::int16_t>(value) != 0);
    return k == 64;
  }
  bool corrupt() const { return corrupt_; }

 private:
  std::uint64_t position() const { return bit_position(window_, at_, start_); }

  std::size_t find_stuffed(std::size_t from) const {
    const void* found = std::memchr(start_ + from, 0xFF, size_.written - from);
    return found == nullptr ? SIZE_MAX : static_cast<const std::uint8_t*>(found) - start_;
  }

  std::size_t offset_;
  Unstuffed size_;
  const std::uint8_t* start_;
  const std::uint8_t* at_;
  std::uint64_t window_;
  std::size_t next_stuffed_;
  std::size_t stuffed_ = 0;
  bool corrupt_ = false;
};

/// The marker at `offset`, or -1 where the file ends first.
int marker_at(ByteSpan scan, std::size_t offset) {
  return offset + 1 < scan.size() ? scan[offset + 1] : -1;
}

}  // namespace

void JpegWalker::build_leaps(const JpegHeader& header, const HuffmanTables& tables) {
  for (int c = 0; c < header.component_count(); ++c) {
    if (header.scan.size() < kMinScanForLeaps) {
      leaps_[c].fill(kNoLeap);
    } else if (c > 0 && tables.ac[c] == tables.ac[c - 1]) {
      leaps_[c] = leaps_[c - 1];
    } else {
      for (unsigned i = 0; i < leaps_[c].size(); ++i)
        leaps_[c][i] = leap_at(tables, tables.ac[c], i);
    }
  }
}

std::optional<JpegWalker::Result> JpegWalker::walk(const JpegHeader& header) {
  const HuffmanTables& tables = huffman_->prepare(header);
  build_leaps(header, tables);
  const ByteSpan scan = header.scan;
  const int interval = choose_seek_interval(header);
  std::uint8_t* memory = stream_.get(scan.size() + kPadding);
  points_.clear();

  Result result;
  Segment segment(scan, 0, memory);
  std::array<std::int16_t, 3> dc{};
  int restarts = 0;
  int since_restart = 0;
  for (int row = 0; row < header.mcu_rows(); ++row) {
    for (int column = 0, columns = header.mcu_columns(), next_point = 0; column < columns;
         ++column) {
      if (header.restart_interval != 0 && since_restart++ == header.restart_interval) {
        if (marker_at(scan, segment.end()) != 0xD0 + restarts++ % 8) return std::nullopt;
        result.stray_bytes += segment.stray_bytes();
        segment = Segment(scan, segment.end() + 2, memory);
        dc = {};
        since_restart = 1;
      }
      if (column == next_point) {
        points_.push_back({segment.scan_bit(), dc});
        next_point += interval;
      }
      bool regular = true;
      for (int block = 0; block < header.mcu_blocks(); ++block) {
        const int component = header.component_of(block);
        regular =
            segment.skip_block(tables, leaps_[component], component, dc[component]) && regular;
      }
      if (segment.overran()) {
        if (marker_at(scan, segment.end()) == 0xFF) return std::nullopt;
        fail_damaged_jpeg("it is truncated: the data ends before the last row");
      }
      if (segment.corrupt()) fail_damaged_jpeg("its compressed data is corrupt");
      if (!regular) return std::nullopt;
    }
  }
  if (marker_at(scan, segment.end()) != 0xD9) return std::nullopt;

  result.stray_bytes += segment.stray_bytes();
  points_.push_back({segment.scan_bit(), dc});
  result.seek_index = encode_seek_index(header, interval, points_);
  return result;
}

}  // namespace stoker
