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

/// What rare symbols have shown.
struct Notes {
  bool corrupt = false;
  /// The zigzag position after the block's last code for sixteen zeros, or 0.
  std::uint64_t end_of_zeros = 0;
  /// Whether no such code has been needless, by having no coefficient after it.
  bool canonical = true;
};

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
  HWY_INLINE std::int16_t read(const HuffmanTables& tables, const Code* table, std::uint64_t& k,
                               Notes& notes) {
    // The next symbol waits for one shift, this load and another shift, and should for nothing
    // else.
    std::uint64_t index = window_ >> index_shift_;
    std::uint64_t bits = table[index].bits;
    asm("" : "+r"(bits), "+r"(index));
    const Code& code = table[index];
    if (is_quick(code)) {
      std::uint64_t window = std::exchange(window_, window_ << bits);
      count_ -= bits;
      return static_cast<std::int16_t>(take_symbol(code, window, k));
    }
    at_ -= (count_ + 7) / 8;
    window_ = open_window(at_, -count_ % 8);
    const RareCode& rare = look_up_rare(tables, code, window_);
    const std::uint32_t value = take_rare_symbol(rare, window_, at_, k, notes.corrupt);
    if (rare.is_sixteen_zeros()) notes.end_of_zeros = k;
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
  /// As a constant, it would need a copy of the window first.
  std::uint64_t index_shift_ = 64 - kLookupBits;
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
  HWY_NOINLINE bool read_block(const HuffmanTables& tables, int component, std::int16_t& dc,
                               std::int16_t* block) {
    SymbolReader symbols = symbols_;
    const Code* ac_table = &tables.quick[tables.ac[component] / sizeof(Code)];
    asm("" : "+r"(ac_table));  // else each symbol waits for its offset to be added again
    std::uint64_t k = 0;
    symbols.refill();
    std::int16_t value =
        symbols.read(tables, &tables.quick[tables.dc[component] / sizeof(Code)], k, notes_);
    block[0] = dc = static_cast<std::int16_t>(dc + value);
    k = 1;  // an invalid code has set it to the block's end, past which there are too few slots
    const auto read_next = [&]() HWY_ATTR __attribute__((always_inline)) {
      value = symbols.read(tables, ac_table, k, notes_);
      block[kSlotBefore[k]] = value;
      return k < 64;
    };
    static_assert(kStepsPerRefill == 4);
    // NOLINTNEXTLINE(misc-redundant-expression): each call reads another symbol
    while (read_next() && read_next() && read_next()) {
      symbols.refill();
      if (!read_next()) break;
    }
    symbols_ = symbols;
    if (k > 64 && value != 0) notes_.corrupt = true;
    if (HWY_UNLIKELY(notes_.end_of_zeros != 0)) {
      const std::size_t end = std::min<std::size_t>(std::exchange(notes_.end_of_zeros, 0), 64);
      notes_.canonical &= std::any_of(kZigzagSlots.begin() + end, kZigzagSlots.end(),
                                      [block](int slot) { return block[slot] != 0; });
    }
    return k == 64;
  }
  const Notes& notes() const { return notes_; }

  /// Whether all that is left is ones up to a whole byte.
  bool ends_with_ones() const {
    const std::uint64_t left = size_.written * 8 - position();
    return left == 0 ||
           (left < 8 && std::countr_one(start_[size_.written - 1]) >= static_cast<int>(left));
  }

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
  Notes notes_;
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
      if (segment_.notes().corrupt) fail_damaged_jpeg("its compressed data is corrupt");
      if (!regular) return false;
    }
    return true;
  }

  std::optional<JpegWalker::Result> finish() {
    if (next_marker() != 0xD9) return std::nullopt;
    points_.push_back({segment_.scan_bit(), dc_});
    return JpegWalker::Result{segment_.scan_bit() / 8, stray_bytes_ + segment_.stray_bytes(),
                              canonical_ && segment_.notes().canonical};
  }

 private:
  /// The marker after the segment, or -1 where the file ends first.
  int next_marker() const {
    return segment_.end() + 1 < header_.scan.size() ? header_.scan[segment_.end() + 1] : -1;
  }

  bool restart() {
    if (next_marker() != 0xD0 + restarts_++ % 8) return false;
    stray_bytes_ += segment_.stray_bytes();
    canonical_ = canonical_ && segment_.notes().canonical && segment_.ends_with_ones();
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
  bool canonical_ = true;
};

}  // namespace

std::optional<JpegWalker::Result> walk_scan(const JpegHeader& header, const BlockRows::Visit& visit,
                                            JpegWalker::Memory& memory) {
  Walk walk(header, memory);
  BlockRows& rows = memory.rows;
  for (int top = 0; top < header.mcu_rows(); top = rows.bottom()) {
    rows.reset(header, top);
    rows.clear();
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

std::optional<JpegWalker::Result> JpegWalker::walk(const JpegHeader& header,
                                                   const BlockRows::Visit& visit) {
  return HWY_DYNAMIC_DISPATCH(walk_scan)(header, visit, *memory_);
}

Bytes JpegWalker::seek_index(const JpegHeader& header) const {
  return encode_seek_index(header, choose_seek_interval(header), memory_->points);
}

}  // namespace stoker
#endif
