#pragma once

// Huffman decoding of a baseline JPEG as pure functions over plain tables. One step decodes one
// symbol without a branch that depends on it, so that steps of independent runs overlap in the
// processor, and so that a GPU could give each run a thread.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "codec/jpeg/header.h"

namespace stoker {

/// A symbol is looked up by this many bits.
constexpr int kLookupBits = 10;
/// After a refill, this many symbols can be decoded.
constexpr int kStepsPerRefill = 4;
constexpr int kMaxQuickBits = 56 / kStepsPerRefill;

/// What the next bits mean. With k the zigzag position of the next coefficient, a symbol sets
/// k = (k | jump) + advance and gives the value of coefficient k - 1.
struct Code {
  /// The length of the code and of the value after it.
  std::uint8_t bits;
  /// 64 - bits.
  std::uint8_t shift;
  /// 63 for the end of a block, else 0.
  std::uint8_t jump;
  /// 0 marks a rare symbol, found at rare[bias + (the first 16 bits & jump)].
  std::uint8_t advance;
  /// Added to those bits as a number, this cancels the code and applies the sign.
  std::int32_t bias;
};

struct RareCode {
  /// Of the code alone; 0 if there is no such code.
  std::uint8_t length;
  std::uint8_t value_bits;
  std::uint8_t jump;
  std::uint8_t advance;

  /// Such a code is never quick, so that a walk notices it at no cost.
  bool is_sixteen_zeros() const { return value_bits == 0 && advance == 16; }
};

struct HuffmanTables {
  /// A table that takes no bits, for a run that has nothing more to decode.
  static constexpr std::uint16_t kIdle = 0;

  std::array<Code, 7 << kLookupBits> quick;
  /// A table has at most 256 symbols, in at most 129 groups of long codes.
  std::array<RareCode, 1 + 6 * (256 + 129 * 64)> rare;
  /// Where each component's tables start in `quick`, in bytes.
  std::array<std::uint16_t, 3> dc;
  std::array<std::uint16_t, 3> ac;
};

static_assert(sizeof(HuffmanTables::quick) <= UINT16_MAX);

/// Builds tables, and keeps them for as long as files bring the same codes.
class HuffmanCache {
 public:
  HuffmanCache();

  /// Throws DataError for impossible codes.
  const HuffmanTables& prepare(const JpegHeader& header);
  const HuffmanTables& tables() const { return tables_; }

 private:
  HuffmanTables tables_;
  Bytes source_;
  Bytes wanted_;
};

/// Bits without stuffing. The window holds the next bits at its top, then a 1, then zeros; so the
/// zeros count the bits taken since `at`.
inline std::uint64_t open_window(const std::uint8_t* at, unsigned skip) {
  return (__builtin_bswap64(load<std::uint64_t>(at)) | 1) << skip;
}

inline void refill(std::uint64_t& window, const std::uint8_t*& at) {
  const auto taken = static_cast<unsigned>(__builtin_ctzll(window));
  at += taken >> 3;
  window = open_window(at, taken & 7);
}

/// Bits between `start` and the window's first.
inline std::int64_t bit_position(std::uint64_t window, const std::uint8_t* at,
                                 const std::uint8_t* start) {
  return (at - start) * 8 + std::countr_zero(window);
}

/// A symbol reads at most this far past the last.
constexpr std::size_t kMaxSymbolBytes = 4;

/// The entry for the window's first bits. Of the two, the table is known later, and each symbol
/// waits for this sum. So it is added last, in bytes, and the compiler is kept from reordering
/// that.
[[gnu::always_inline]] inline const Code& look_up(const HuffmanTables& tables, std::uint64_t table,
                                                  std::uint64_t window) {
  const auto* in_first_table =
      reinterpret_cast<const std::byte*>(&tables.quick[window >> (64 - kLookupBits)]);
  asm("" : "+r"(in_first_table));
  return *reinterpret_cast<const Code*>(in_first_table + table);
}

[[gnu::always_inline]] inline bool is_quick(const Code& code) {
  return __builtin_expect_with_probability(code.advance != 0, 1, 0.999) != 0;
}

/// What decode_symbol() does with a quick code.
[[gnu::always_inline]] inline std::uint32_t take_symbol(const Code& code, std::uint64_t& window,
                                                        std::uint64_t& k) {
  const std::uint32_t value = static_cast<std::uint32_t>(window >> code.shift) + code.bias;
  window <<= code.bits;
  k = (k | code.jump) + code.advance;
  return value;
}

/// Finds what any other code means.
[[gnu::always_inline]] inline const RareCode& look_up_rare(const HuffmanTables& tables,
                                                           const Code& code, std::uint64_t window) {
  return tables.rare[code.bias + (window >> 48 & code.jump)];
}

/// What decode_symbol() does with such a code. The window must have just been refilled.
[[gnu::always_inline]] inline std::uint32_t take_rare_symbol(const RareCode& rare,
                                                             std::uint64_t& window,
                                                             const std::uint8_t*& at,
                                                             std::uint64_t& k, bool& invalid) {
  if (rare.length == 0) invalid = true;
  k = (k | rare.jump) + rare.advance;
  window <<= rare.length;
  // A value that starts with a 0 is negative, and is stored as its ones' complement.
  const auto negative = static_cast<std::uint64_t>(static_cast<std::int64_t>(~window) >> 63);
  const std::uint64_t size = (window ^ negative) >> 1 >> (63 - rare.value_bits);
  window <<= rare.value_bits;
  refill(window, at);
  return static_cast<std::uint32_t>((size ^ negative) - negative);
}

/// Decodes one symbol with the table at `table`, moves k on by 1 to 64, and returns the value in
/// the low 16 bits. A code that the table lacks sets `invalid` and ends the block.
[[gnu::always_inline]] inline std::uint32_t decode_symbol(const HuffmanTables& tables,
                                                          std::uint64_t table,
                                                          std::uint64_t& window,
                                                          const std::uint8_t*& at, std::uint64_t& k,
                                                          bool& invalid) {
  const Code& code = look_up(tables, table, window);
  if (is_quick(code)) return take_symbol(code, window, k);
  refill(window, at);
  return take_rare_symbol(look_up_rare(tables, code, window), window, at, k, invalid);
}

}  // namespace stoker
