// Nothing here is a vector, but Highway's targets also have the faster shifts of newer processors.

#include "codec/jpeg/walk.h"

#include <algorithm>
#include <cstring>

#include "codec/jpeg/unstuff.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/jpeg/walk.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// The most that one MCU can read before its end is checked.
constexpr std::size_t kPadding = 6 * 64 * kMaxSymbolBytes + 32;

/// The slot of the coefficient before each zigzag position. A run may overshoot the block by 15.
constexpr std::array<std::uint8_t, 80> kSlotBefore = [] {
  std::array<std::uint8_t, 80> slots{};
  for (std::size_t k = 1; k < slots.size(); ++k)
    slots[k] = kZigzagSlots[std::min<std::size_t>(k - 1, 63)];
  return slots;
}();

/// Reads symbols of a single run, where each waits for the last. It counts its bits, so that a
/// refill, unlike that of a lane, need not wait for the window.
class SymbolReader {
 public:
  explicit SymbolReader(const std::uint8_t* start) : at_(start) {}

  std::uint64_t position(const std::uint8_t* start) const { return (at_ - start) * 8 - count_; }

  /// Afterwards, kStepsPerRefill symbols can be read.
  HWY_INLINE void refill() {
    window_ |= __builtin_bswap64(load<std::uint64_t>(at_)) >> count_;
    at_ += (63 - count_) >> 3;
    count_ |= 56;
  }

  /// As decode_symbol().
  HWY_INLINE std::int16_t read(const HuffmanTables& tables, std::uint64_t table, std::uint64_t& k,
                               bool& invalid) {
    const Code& code = (tables.quick.data() + table / sizeof(Code))[window_ >> (64 - kLookupBits)];
    if (is_quick(code)) {
      count_ -= code.bits;
      return static_cast<std::int16_t>(take_symbol(code, window_, k));
    }
    at_ -= (count_ + 7) / 8;
    window_ = open_window(at_, -count_ % 8);
    const std::uint32_t value = decode_symbol(tables, table, window_, at_, k, invalid);
    // That ends with a refill of its own kind.
    count_ = 56 - std::countr_zero(window_);
    window_ &= window_ - 1;
    at_ += 7;
    refill();
    return static_cast<std::int16_t>(value);
  }

 private:
  /// The next `count_` bits are at its top, and end before `at_`.
  std::uint64_t window_ = 0;
  std::uint64_t count_ = 0;
  const std::uint8_t* at_;
};

/// The entropy-coded data from the scan's start or a restart marker up to the next marker.
class Segment {
 public:
  Segment(ByteSpan scan, std::size_t offset, std::uint8_t* memory)
      : offset_(offset),
        size_(unstuff(scan.subspan(offset), memory)),
        start_(memory),
        symbols_(memory),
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
  HWY_INLINE bool read_block(const HuffmanTables& tables, int component, std::int16_t& dc,
                             std::int16_t* block) {
    SymbolReader symbols = symbols_;
    const std::uint64_t ac_table = tables.ac[component];
    std::uint64_t k = 0;
    bool invalid = false;
    symbols.refill();
    block[0] = dc =
        static_cast<std::int16_t>(dc + symbols.read(tables, tables.dc[component], k, invalid));
    std::int16_t value = 0;
    while (k < 64) {
      symbols.refill();
#pragma GCC unroll 4
      for (int step = 0; step < kStepsPerRefill && k < 64; ++step) {
        value = symbols.read(tables, ac_table, k, invalid);
        block[kSlotBefore[k]] = value;
      }
    }
    symbols_ = symbols;
    corrupt_ = corrupt_ || invalid || (k > 64 && value != 0);
    return k == 64;
  }
  bool corrupt() const { return corrupt_; }

 private:
  std::uint64_t position() const { return symbols_.position(start_); }

  std::size_t find_stuffed(std::size_t from) const {
    const void* found = std::memchr(start_ + from, 0xFF, size_.written - from);
    return found == nullptr ? SIZE_MAX : static_cast<const std::uint8_t*>(found) - start_;
  }

  std::size_t offset_;
  Unstuffed size_;
  const std::uint8_t* start_;
  SymbolReader symbols_;
  std::size_t next_stuffed_;
  std::size_t stuffed_ = 0;
  bool corrupt_ = false;
};

class Walk {
 public:
  Walk(const JpegHeader& header, JpegWalker::Memory& memory)
      : header_(header),
        tables_(memory.huffman.prepare(header)),
        points_(memory.points),
        interval_(choose_seek_interval(header)),
        stream_(memory.stream.get(header.scan.size() + kPadding)),
        segment_(header.scan, 0, stream_) {
    points_.clear();
  }

  /// Returns false if the stream bends the rules.
  bool read_row(std::span<const BlockRows::Place> places) {
    for (int mcu = 0, count = header_.mcu_columns(), next_point = 0; mcu < count; ++mcu) {
      if (header_.restart_interval != 0 && since_restart_++ == header_.restart_interval &&
          !restart())
        return false;
      if (mcu == next_point) {
        points_.push_back({segment_.scan_bit(), dc_});
        next_point += interval_;
      }
      bool regular = true;
      for (const BlockRows::Place& place : places)
        regular &=
            segment_.read_block(tables_, place.component, dc_[place.component], place.of(mcu));
      if (segment_.overran()) {
        if (next_marker() == 0xFF) return false;
        fail_damaged_jpeg("it is truncated: the data ends before the last row");
      }
      if (segment_.corrupt()) fail_damaged_jpeg("its compressed data is corrupt");
      if (!regular) return false;
    }
    return true;
  }

  std::optional<JpegWalker::Result> finish() {
    if (next_marker() != 0xD9) return std::nullopt;
    points_.push_back({segment_.scan_bit(), dc_});
    return JpegWalker::Result{segment_.scan_bit() / 8, stray_bytes_ + segment_.stray_bytes()};
  }

 private:
  /// The marker after the segment, or -1 where the file ends first.
  int next_marker() const {
    return segment_.end() + 1 < header_.scan.size() ? header_.scan[segment_.end() + 1] : -1;
  }

  bool restart() {
    if (next_marker() != 0xD0 + restarts_++ % 8) return false;
    stray_bytes_ += segment_.stray_bytes();
    segment_ = Segment(header_.scan, segment_.end() + 2, stream_);
    dc_ = {};
    since_restart_ = 1;
    return true;
  }

  const JpegHeader& header_;
  const HuffmanTables& tables_;
  std::vector<SeekPoint>& points_;
  int interval_;
  std::uint8_t* stream_;
  Segment segment_;
  std::array<std::int16_t, 3> dc_{};
  int restarts_ = 0;
  int since_restart_ = 0;
  std::size_t stray_bytes_ = 0;
};

}  // namespace

std::optional<JpegWalker::Result> walk_scan(const JpegHeader& header,
                                            const JpegWalker::Visit& visit,
                                            JpegWalker::Memory& memory) {
  Walk walk(header, memory);
  BlockRows& rows = memory.rows;
  for (int top = 0; top < header.mcu_rows(); top = rows.bottom()) {
    rows.reset(header, top);
    for (int row = top; row < rows.bottom(); ++row) {
      const auto places = rows.places(row);
      if (!walk.read_row(std::span(places).first(header.mcu_blocks()))) return std::nullopt;
    }
    if (visit) visit(rows);
  }
  return walk.finish();
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(walk_scan);

std::optional<JpegWalker::Result> JpegWalker::walk(const JpegHeader& header, const Visit& visit) {
  return HWY_DYNAMIC_DISPATCH(walk_scan)(header, visit, *memory_);
}

Bytes JpegWalker::seek_index(const JpegHeader& header) const {
  return encode_seek_index(header, choose_seek_interval(header), memory_->points);
}

}  // namespace stoker
#endif
