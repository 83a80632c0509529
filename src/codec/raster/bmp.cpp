// Windows and OS/2 bitmaps: with a palette, also run-length encoded, or with 16, 24 or 32 bits a
// pixel. No packaged library gives a palette's indices.

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/errors.h"
#include "codec/raster/raster.h"

namespace stoker {
namespace {

class BmpReader {
 public:
  BmpReader(ByteSpan file, Raster& raster) : file_(file), raster_(raster) {
    const auto header_bytes = field<std::uint32_t>(14);
    const bool is_os2 = header_bytes == 12;
    if (!is_os2 && header_bytes < 40) throw_unsupported("BMP", "a header of an unknown kind");
    const std::int64_t height = is_os2 ? field<std::uint16_t>(20) : field<std::int32_t>(22);
    raster.set_size(is_os2 ? field<std::uint16_t>(18) : field<std::int32_t>(18), std::abs(height));
    top_down_ = height < 0;
    bits_ = field<std::uint16_t>(is_os2 ? 24 : 28);
    compression_ = is_os2 ? kNone : field<std::uint32_t>(30);
    check_kind();

    std::size_t end = std::size_t{14} + header_bytes;
    if (bits_ <= 8) {
      end = read_palette(end, is_os2 ? 0 : field<std::uint32_t>(46), is_os2 ? 3 : 4);
    } else {
      raster.channels = raster.colors = 3;
      read_masks();
    }
    // Some writers point at the palette, and not past it.
    const std::size_t start = field<std::uint32_t>(10);
    pixels_ =
        file.subspan(std::min(start <= std::size_t{14} + header_bytes ? end : start, file.size()));
  }

  void read(const Rect& region) {
    if (compression_ == kRle8 || compression_ == kRle4) {
      if (!read_runs(RowEnds::Marked)) read_runs(RowEnds::Implied);
      return;
    }
    const std::size_t row_bytes = divide_up<std::size_t>(std::size_t{1} * raster_.width * bits_, 8);
    const std::size_t stride = round_up<std::size_t>(row_bytes, 4);
    if (pixels_.size() < stride * (raster_.height - 1) + row_bytes) throw_truncated();
    raster_.allocate(region);
    for (int y = region.top; y < region.bottom; ++y)
      read_row(&pixels_[stride * place_of(y)], region.left, region.right,
               raster_.at(region.left, y));
  }

 private:
  /// Some writers of runs leave out the command that ends a row.
  enum class RowEnds : std::uint8_t { Marked, Implied };

  static constexpr std::uint32_t kNone = 0;
  static constexpr std::uint32_t kRle8 = 1;
  static constexpr std::uint32_t kRle4 = 2;
  static constexpr std::uint32_t kMasks = 3;
  static constexpr std::uint32_t kMasksWithAlpha = 6;

  [[noreturn]] static void throw_truncated() { throw_damaged("BMP", "it is truncated"); }

  template <class T>
  T field(std::size_t at) const {
    if (at + sizeof(T) > file_.size()) throw_truncated();
    return load<T>(&file_[at]);
  }

  /// Maps a row of the picture to one of the file, and back.
  int place_of(int y) const { return top_down_ ? y : raster_.height - 1 - y; }
  bool has_masks() const { return compression_ == kMasks || compression_ == kMasksWithAlpha; }

  void check_kind() const {
    const bool plain =
        compression_ == kNone && bits_ <= 32 && (std::has_single_bit(bits_) || bits_ == 24);
    const bool runs =
        (compression_ == kRle8 && bits_ == 8) || (compression_ == kRle4 && bits_ == 4);
    const bool masked = has_masks() && (bits_ == 16 || bits_ == 24 || bits_ == 32);
    if (!plain && !runs && !masked)
      throw_unsupported("BMP", cat(bits_, " bits a pixel and compression ", compression_));
  }

  /// Returns where the palette ends.
  std::size_t read_palette(std::size_t at, std::uint32_t declared, std::size_t entry_bytes) {
    if (declared > 256) throw_damaged("BMP", "its palette has more than 256 colours");
    raster_.palette.resize(256);
    const std::uint32_t count = declared != 0 ? declared : 1U << bits_;
    for (std::uint32_t i = 0; i < count; ++i, at += entry_bytes) {
      for (std::size_t c = 0; c < 3; ++c) raster_.palette[i][c] = field<std::uint8_t>(at + 2 - c);
    }
    return at;
  }

  void read_masks() {
    if (bits_ == 16) masks_ = {0x7C00, 0x3E0, 0x1F};
    if (!has_masks()) return;
    const std::array given{field<std::uint32_t>(54), field<std::uint32_t>(58),
                           field<std::uint32_t>(62)};
    if (given == std::array<std::uint32_t, 3>{}) return;  // which stands for the usual ones
    if (std::ranges::count(given, 0) > 0) throw_damaged("BMP", "a colour has no bits");
    masks_ = given;
  }

  void read_row(const std::uint8_t* in, std::size_t left, std::size_t right,
                std::uint8_t* out) const {
    const std::size_t bytes = bits_ / 8;
    if (bits_ == 8) {
      std::copy(in + left, in + right, out);
    } else if (bits_ < 8) {
      for (std::size_t x = left; x < right; ++x)
        *out++ = static_cast<std::uint8_t>(packed_sample(in, x, static_cast<int>(bits_)));
    } else if (masks_ == kBytesOfBgr && bytes >= 3) {
      for (std::size_t at = left * bytes; at < right * bytes; at += bytes, out += 3) {
        out[0] = in[at + 2];
        out[1] = in[at + 1];
        out[2] = in[at];
      }
    } else {
      for (std::size_t x = left; x < right; ++x) {
        std::uint64_t pixel = 0;
        std::memcpy(&pixel, in + x * bytes, bytes);
        for (const std::uint32_t mask : masks_)
          *out++ = static_cast<std::uint8_t>((pixel & mask) * 255 / mask);
      }
    }
  }

  /// The data is pairs of a count and a value. A count of 0 makes the value a command. Returns
  /// false if a row runs on for much longer than any padding would explain.
  bool read_runs(RowEnds ends) {
    raster_.allocate(raster_.whole());
    std::fill_n(raster_.data, raster_.stride * raster_.height, 0);  // a jump leaves pixels out
    ByteReader in(pixels_);
    const auto take = [&](std::size_t count) {
      if (in.rest().size() < count) throw_truncated();
      return in.take(count).data();
    };
    const auto bits = static_cast<int>(bits_);
    std::int64_t x = 0;
    int row = 0;
    const auto put = [&](int index) {
      if (ends == RowEnds::Implied && x == raster_.width && row + 1 < raster_.height) {
        x = 0;
        ++row;
      }
      if (x < raster_.width)
        *raster_.at(static_cast<int>(x), place_of(row)) = static_cast<std::uint8_t>(index);
      ++x;
    };
    while (row < raster_.height - 1 || (row == raster_.height - 1 && x < raster_.width)) {
      if (ends == RowEnds::Marked && x >= std::int64_t{2} * raster_.width + 8) return false;
      const std::uint8_t* pair = take(2);
      if (pair[0] > 0) {
        for (int i = 0; i < pair[0]; ++i) put(packed_sample(pair + 1, i % (8 / bits), bits));
      } else if (pair[1] == 0) {  // the end of a row
        x = 0;
        ++row;
      } else if (pair[1] == 1) {  // the end of the image
        break;
      } else if (pair[1] == 2) {  // a jump
        x += *take(1);
        row += *take(1);
      } else {  // that many pixels as they are, padded to an even length
        const std::uint8_t* indices = take(round_up(divide_up(pair[1] * bits, 8), 2));
        for (int i = 0; i < pair[1]; ++i) put(packed_sample(indices, i, bits));
      }
    }
    return true;
  }

  static constexpr std::array<std::uint32_t, 3> kBytesOfBgr{0xFF0000, 0xFF00, 0xFF};

  ByteSpan file_;
  Raster& raster_;
  ByteSpan pixels_;
  unsigned bits_ = 0;
  std::uint32_t compression_ = kNone;
  bool top_down_ = false;
  std::array<std::uint32_t, 3> masks_ = kBytesOfBgr;
};

}  // namespace

void read_bmp(ByteSpan file, const Rect& region, Raster& raster) {
  BmpReader reader(file, raster);
  if (!region.empty()) reader.read(region);
}

}  // namespace stoker
