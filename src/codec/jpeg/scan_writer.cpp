#include "codec/jpeg/scan_writer.h"

#include <bit>
#include <bitset>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codec/jpeg/scan_writer.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep

#include "base/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

/// A block has at most 64 symbols, each of at most 16 bits and a value of 12.
constexpr std::size_t kMostBytesOfABlock = 224;
constexpr int kEndOfBlock = 0x00;
constexpr int kSixteenZeros = 0xF0;

/// By a value's low 12 bits, which are all that a sound file uses: the bits that stand for it,
/// above a byte that has their number.
constexpr std::array<std::uint32_t, 4096> kValueBits = [] {
  std::array<std::uint32_t, 4096> all{};
  for (int value = -2048; value < 2048; ++value) {
    const auto size = std::bit_width(static_cast<unsigned>(value < 0 ? -value : value));
    all[value & 4095] = (value < 0 ? value - 1 + (1 << size) : value) << 8 | size;
  }
  return all;
}();

/// By a patch and the bits of its coefficients: the same bits in zigzag order.
constexpr auto kZigzagMasks = [] {
  std::array<std::array<std::uint64_t, 256>, 8> masks{};
  for (int k = 1; k < 64; ++k) {
    const int patch = kZigzagSlots[k] / (kGroupBlocks * kPatchCoefficients);
    for (int bits = 0; bits < 256; ++bits) {
      if ((bits >> kZigzagSlots[k] % kPatchCoefficients & 1) != 0)
        masks[patch][bits] |= std::uint64_t{1} << k;
    }
  }
  return masks;
}();

/// For each block of the groups, which of its AC coefficients are not zero.
void find_nonzero(std::span<const BlockGroup> groups, std::uint64_t* masks) {
  for (const BlockGroup& group : groups) {
    std::uint8_t bits[kGroupCoefficients / 8 + 8];
    for (int at = 0; at < kGroupCoefficients; at += kVectorBytes / 2) {
      const VI16 values = hn::Load(DI16(), &group.coefficients[at]);
      hn::StoreMaskBits(DI16(), hn::Ne(values, hn::Zero(DI16())), bits + at / 8);
    }
    for (int block = 0; block < kGroupBlocks; ++block) {
      std::uint64_t mask = 0;
      for (int patch = 0; patch < 8; ++patch)
        mask |= kZigzagMasks[patch][bits[patch * kGroupBlocks + block]];
      asm("" : "+r"(mask));  // gathers would be slower
      *masks++ = mask;
    }
  }
}

struct BitWriter {
  std::uint8_t* at;
  std::uint64_t bits;
  unsigned count;

  /// `code` is as in ScanWriter::Codes, and `value` as in kValueBits.
  HWY_INLINE void add(std::uint64_t code, std::uint32_t value = 0) {
    bits = bits << code % 64 | (code | value) >> 8;
    count += code & 0xFF;
  }
  /// Two symbols fit between calls.
  HWY_INLINE void flush() {
    store(at, __builtin_bswap64(bits << -count % 64));
    at += count / 8;
    count %= 8;
  }

  HWY_INLINE void add_block(const std::int16_t* block, std::uint64_t nonzero, int dc_difference,
                            const ScanWriter::Codes& dc_codes, const ScanWriter::Codes& ac_codes) {
    const std::uint32_t dc = kValueBits[dc_difference & 4095];
    add(dc_codes[dc & 0xFF], dc);
    std::uint64_t next = 1;
    const auto add_coefficient = [&]() HWY_ATTR {
      const std::uint64_t k = __builtin_ctzll(nonzero);
      std::uint64_t zeros = k - next;
      for (; HWY_UNLIKELY(zeros >= 16); zeros -= 16) {
        add(ac_codes[kSixteenZeros]);
        flush();
      }
      const std::uint32_t value = kValueBits[block[kZigzagSlots[k]] & 4095];
      add(ac_codes[zeros * 16 + (value & 0xFF)], value);
      next = k + 1;
      nonzero &= nonzero - 1;
    };
    while (nonzero != 0) {
      add_coefficient();
      flush();
      if (nonzero == 0) break;
      add_coefficient();
    }
    add(next < 64 ? ac_codes[kEndOfBlock] : 0);
    flush();
  }
};

/// A zero follows each 0xFF in the file.
void append_stuffed(Bytes& file, const std::uint8_t* from, const std::uint8_t* end) {
  while (const void* found = std::memchr(from, 0xFF, end - from)) {
    const std::uint8_t* after = static_cast<const std::uint8_t*>(found) + 1;
    file.insert(file.end(), from, after);
    file.push_back(0);
    from = after;
  }
  file.insert(file.end(), from, end);
}

void write_row(const BlockRows& rows, int row, ScanWriter::State& state) {
  const int mcus = rows.frame().mcu_columns();
  const int blocks = rows.frame().mcu_blocks();
  const auto places = rows.places(row);
  const std::size_t room = std::size_t{1} * rows.groups_across(0) * kGroupBlocks;
  std::uint64_t* const memory = state.masks.get(blocks * room);
  std::array<std::uint64_t*, 6> masks{};
  for (int b = 0; b < blocks; ++b) {
    masks[b] = memory + (b - places[b].first) * room;
    const auto groups = static_cast<std::size_t>(rows.groups_across(places[b].component));
    if (places[b].first == 0) find_nonzero({places[b].groups, groups}, masks[b]);
  }

  std::uint8_t* const start = state.unstuffed.get(kMostBytesOfABlock * mcus * blocks + 16);
  BitWriter out{start, state.bits, state.count};
  for (int mcu = 0; mcu < mcus; ++mcu, ++state.mcus) {
    if (state.restart_interval != 0 && state.mcus != 0 &&
        state.mcus % state.restart_interval == 0) {
      const unsigned ones = -out.count % 8;
      out.add(((1U << ones) - 1) << 8 | ones);
      out.flush();
      append_stuffed(state.file, start, std::exchange(out.at, start));
      state.file.push_back(0xFF);
      state.file.push_back(0xD0 + (state.mcus / state.restart_interval - 1) % 8);
      state.dc = {};
    }
    for (int b = 0; b < blocks; ++b) {
      const int c = places[b].component;
      const std::int16_t* block = places[b].of(mcu);
      out.add_block(block, masks[b][places[b].column(mcu)],
                    block[0] - std::exchange(state.dc[c], block[0]), state.dc_codes[c],
                    state.ac_codes[c]);
    }
  }
  append_stuffed(state.file, start, out.at);
  state.bits = out.bits;
  state.count = out.count;
}

}  // namespace

void write_scan_rows(const BlockRows& rows, ScanWriter::State& state) {
  for (int row = rows.top(); row < rows.bottom(); ++row) write_row(rows, row, state);
}

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {
namespace {

/// `table` has 16 counts of codes by length, then the symbols.
ScanWriter::Codes codes_of(ByteSpan table) {
  ScanWriter::Codes codes{};
  const std::uint8_t* symbol = table.data() + 16;
  std::uint64_t code = 0;
  for (int length = 1; length <= 16; ++length, code *= 2) {
    for (int i = 0; i < table[length - 1]; ++i, ++code, ++symbol) {
      const int value_bits = *symbol & 15;
      codes[*symbol] = code << value_bits << 8 | (length + value_bits);
    }
  }
  return codes;
}

bool is_usable(ByteSpan table) {
  std::bitset<256> seen;
  for (const int symbol : table.subspan(16)) {
    // A decoder takes any other run without a value for the end of a block, too.
    const bool is_second_end = symbol % 16 == 0 && symbol != 0x00 && symbol != 0xF0;
    if (seen[symbol] || is_second_end || symbol % 16 > 11) return false;
    seen[symbol] = true;
  }
  return true;
}

}  // namespace

HWY_EXPORT(write_scan_rows);

bool ScanWriter::can_use_tables(const JpegHeader& header) {
  return std::ranges::all_of(std::span(header.components).first(header.component_count()),
                             [](const JpegHeader::Component& one) {
                               return is_usable(one.dc_codes) && is_usable(one.ac_codes);
                             });
}

ScanWriter::ScanWriter(const JpegHeader& header, Bytes& file)
    : state_{file, header.restart_interval} {
  for (int c = 0; c < header.component_count(); ++c) {
    state_.dc_codes[c] = codes_of(header.components[c].dc_codes);
    state_.ac_codes[c] = codes_of(header.components[c].ac_codes);
  }
}

bool ScanWriter::is_continued_by(ByteSpan rest) const {
  return !rest.empty() &&
         std::uint64_t{rest[0]} >> (8 - state_.count) == state_.bits % (1U << state_.count);
}

void ScanWriter::write(const BlockRows& rows) {
  HWY_DYNAMIC_DISPATCH(write_scan_rows)(rows, state_);
}

}  // namespace stoker
#endif
