// Netpbm's PBM, PGM and PPM, as text (P1 to P3) or binary (P4 to P6).

#include <algorithm>
#include <charconv>

#include "codec/raster/raster.h"

namespace stoker {
namespace {

/// Reads the numbers of a header or of a text body, past white space and comments.
class PnmText {
 public:
  explicit PnmText(std::string_view text) : rest_(text) {}

  /// The pixels of a P1 file are single digits, which need nothing between them.
  std::uint32_t number(std::size_t most_digits = 20) {
    skip_to(rest_.find_first_not_of(kSpace));
    while (rest_.starts_with('#')) {
      skip_comment();
      skip_to(rest_.find_first_not_of(kSpace));
    }
    std::uint32_t value = 0;
    const char* last = rest_.data() + std::min(most_digits, rest_.size());
    const auto [end, error] = std::from_chars(rest_.data(), last, value);
    if (error != std::errc())
      throw_damaged("PNM", rest_.empty() ? "it is truncated" : "a number is expected");
    skip_to(end - rest_.data());
    return value;
  }

  /// What follows the one character of white space that ends the header.
  ByteSpan body() {
    if (rest_.starts_with('#')) skip_comment();
    return bytes_of(rest_.substr(rest_.empty() ? 0 : 1));
  }

  std::size_t size() const { return rest_.size(); }

 private:
  static constexpr std::string_view kSpace = " \t\n\v\f\r";

  void skip_to(std::size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); }
  void skip_comment() { skip_to(rest_.find_first_of("\r\n")); }

  std::string_view rest_;
};

void read_pnm_text(PnmText& text, bool is_bitmap, Raster& raster) {
  const std::ptrdiff_t count = std::ptrdiff_t{raster.width} * raster.height * raster.channels;
  if (text.size() < static_cast<std::size_t>(count)) throw_damaged("PNM", "it is truncated");
  raster.allocate(raster.whole());
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    const std::int64_t written = is_bitmap ? text.number(1) : text.number();
    const std::int64_t value = std::min<std::int64_t>(written, raster.max_value);
    raster.set_sample(raster.data, i, static_cast<int>(is_bitmap ? 1 - value : value));
  }
}

void read_pnm_binary(ByteSpan body, bool is_bitmap, const Rect& region, Raster& raster) {
  const int bits = is_bitmap ? 1 : 8 * raster.sample_bytes();
  const std::ptrdiff_t channels = raster.channels;
  const auto stride = divide_up<std::size_t>(raster.width * channels * bits, 8);
  if (body.size() < stride * raster.height) throw_damaged("PNM", "it is truncated");
  raster.allocate(region);
  const std::ptrdiff_t first = region.left * channels;
  const std::ptrdiff_t count = region.width() * channels;
  for (int y = region.top; y < region.bottom; ++y) {
    const std::uint8_t* in = &body[stride * y];
    std::uint8_t* out = raster.at(region.left, y);
    if (bits == 8) {
      std::copy_n(in + first, count, out);
      continue;
    }
    for (std::ptrdiff_t i = 0; i < count; ++i) {
      const int value = packed_sample(in, first + i, bits);
      raster.set_sample(out, i, is_bitmap ? 1 - value : value);
    }
  }
}

}  // namespace

void read_pnm(ByteSpan file, const Rect& region, Raster& raster) {
  const int kind = file[1] - '0';
  const bool is_bitmap = kind % 3 == 1;  // in which 1 is black
  PnmText text(text_of(file.subspan(2)));
  const std::uint32_t width = text.number();
  raster.set_size(width, text.number());
  raster.channels = raster.colors = kind % 3 == 0 ? 3 : 1;
  const std::uint32_t max_value = is_bitmap ? 1 : text.number();
  if (max_value == 0 || max_value > 65535)
    throw_damaged("PNM", "its maximum is not from 1 to 65535");
  raster.max_value = static_cast<int>(max_value);
  if (kind <= 3) return read_pnm_text(text, is_bitmap, raster);
  read_pnm_binary(text.body(), is_bitmap, region, raster);
}

}  // namespace stoker
