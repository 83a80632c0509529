// Builds the tables that decode_symbol() reads. A JPEG symbol is a code, followed by the bits of a
// value. The quick table has an entry for each pattern of the next kLookupBits bits. If a pattern
// holds the whole code and the value's sign bit, and the symbol is short enough, its entry says how
// to get the value with one shift and one addition. Every other entry points into the table of rare
// codes, where the codes that are longer than a pattern lie in groups, one for each prefix.

#include "codec/jpeg/huffman.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr int kEntries = 1 << kLookupBits;
constexpr int kGroupBits = 16 - kLookupBits;
constexpr int kGroup = 1 << kGroupBits;
constexpr RareCode kInvalid{0, 0, 63, 1};

RareCode meaning(int length, int symbol, bool dc) {
  if (dc && symbol > 15) fail_damaged_jpeg("a Huffman table holds an impossible symbol");
  const int run = symbol >> 4;
  const int value_bits = symbol & 15;
  const bool end_of_block = !dc && value_bits == 0 && run != 15;
  return {static_cast<std::uint8_t>(length), static_cast<std::uint8_t>(value_bits),
          static_cast<std::uint8_t>(end_of_block ? 63 : 0),
          static_cast<std::uint8_t>(end_of_block ? 1 : run + 1)};
}

void fill(Code* first, int count, Code code) {
  const auto word = load<std::uint64_t>(&code);
  for (int i = 0; i < count; ++i) store(first + i, word);
}

class Builder {
 public:
  explicit Builder(HuffmanTables& tables) : tables_(tables) {}

  /// Returns where the table starts, in bytes.
  std::uint16_t add(ByteSpan codes, bool dc) {
    const int start = next_quick_;
    next_quick_ += kEntries;
    table_ = &tables_.quick[start];
    filled_ = 0;
    const std::uint8_t* symbol = codes.data() + 16;
    int code = 0;
    for (int length = 1; length <= 16; ++length, code *= 2) {
      for (int i = 0; i < codes[length - 1]; ++i, ++code) {
        // The code of all ones is reserved, so the last one of a length never fits.
        if (code + 1 >= 1 << length) fail_damaged_jpeg("a Huffman table holds too many codes");
        add_code(code, meaning(length, *symbol++, dc));
      }
    }
    fill(table_ + filled_, kEntries - filled_, {});
    return static_cast<std::uint16_t>(start * sizeof(Code));
  }

 private:
  /// Codes come in rising order, so each fills the entries after the last.
  void append(int count, Code code) {
    fill(table_ + filled_, count, code);
    filled_ += count;
  }

  void add_code(int code, RareCode rare) {
    if (rare.length > kLookupBits) {
      if (code >> (rare.length - kLookupBits) == filled_) {
        append(1, {0, 0, kGroup - 1, 0, next_rare_});
        std::fill_n(&tables_.rare[next_rare_], kGroup, kInvalid);
        next_rare_ += kGroup;
      }
      const int first = next_rare_ - kGroup + (code << (16 - rare.length)) % kGroup;
      std::fill_n(&tables_.rare[first], 1 << (16 - rare.length), rare);
      return;
    }
    const int count = 1 << (kLookupBits - rare.length);
    const int bits = rare.length + rare.value_bits;
    Code quick{static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(64 - bits), rare.jump,
               rare.advance, -(code << rare.value_bits)};
    if (rare.value_bits == 0 && !rare.is_sixteen_zeros()) {
      append(count, quick);
    } else if (rare.value_bits > 0 && count > 1 && bits <= kMaxQuickBits) {
      // The look-up sees the value's first bit, which is its sign.
      Code negative = quick;
      negative.bias -= (1 << rare.value_bits) - 1;
      append(count / 2, negative);
      append(count / 2, quick);
    } else {
      append(count, {0, 0, 0, 0, next_rare_});
      tables_.rare[next_rare_++] = rare;
    }
  }

  HuffmanTables& tables_;
  int next_quick_ = kEntries;
  int next_rare_ = 1;
  Code* table_ = nullptr;
  int filled_ = 0;
};

}  // namespace

HuffmanCache::HuffmanCache() {
  fill(&tables_.quick[HuffmanTables::kIdle], kEntries, {0, 63, 0, 1, 0});
  tables_.rare[0] = kInvalid;
}

const HuffmanTables& HuffmanCache::prepare(const JpegHeader& header) {
  const int count = header.component_count();
  wanted_.clear();
  for (int c = 0; c < count; ++c) {
    append_bytes(wanted_, header.components[c].dc_codes);
    append_bytes(wanted_, header.components[c].ac_codes);
  }
  if (wanted_ == source_) return tables_;

  source_.clear();  // in case building throws
  Builder builder(tables_);
  for (int c = 0; c < count; ++c) {
    const auto& codes = header.components[c];
    const auto& before = header.components[std::max(c - 1, 0)];
    const bool same_dc = c > 0 && std::ranges::equal(codes.dc_codes, before.dc_codes);
    const bool same_ac = c > 0 && std::ranges::equal(codes.ac_codes, before.ac_codes);
    tables_.dc[c] = same_dc ? tables_.dc[c - 1] : builder.add(codes.dc_codes, true);
    tables_.ac[c] = same_ac ? tables_.ac[c - 1] : builder.add(codes.ac_codes, false);
  }
  source_.swap(wanted_);
  return tables_;
}

}  // namespace stoker
