#include "codec/jpeg/header.h"

#include <numeric>

#include "base/bytes.h"
#include "base/errors.h"
#include "codec/image_format.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

class Parser {
 public:
  JpegHeader parse(ByteSpan file) {
    for (std::size_t at = 2;;) {
      // Like libjpeg, pass over stray bytes and fill bytes between segments.
      while (at + 4 <= file.size() &&
             (file[at] != 0xFF || file[at + 1] == 0xFF || file[at + 1] == 0)) {
        ++at;
      }
      if (at + 4 > file.size()) fail_damaged_jpeg("it is truncated before its image data");
      const int marker = file[at + 1];
      at += 2;
      if (marker == 0x01 || (marker >= 0xD0 && marker <= 0xD7)) continue;  // these have no length
      if (marker == 0xD8 || marker == 0xD9) fail_damaged_jpeg("it holds no image data");
      const std::size_t length = std::max(load_big16(&file[at]), 2);
      if (length > file.size() - at) fail_damaged_jpeg("it is truncated before its image data");
      const ByteSpan body = file.subspan(at + 2, length - 2);
      at += length;
      if (marker == 0xDA) return finish(body, file.subspan(at));
      segment(marker, body);
    }
  }

 private:
  void segment(int marker, ByteSpan body) {
    const std::string_view text = text_of(body);
    switch (marker) {
      case 0xC4: huffman_tables(body); break;
      case 0xDB: quantizers(body); break;
      case 0xDD:
        if (body.size() != 2) fail_damaged_jpeg("its restart interval is malformed");
        header_.restart_interval = load_big16(body.data());
        break;
      case 0xE0: jfif_ = jfif_ || (body.size() >= 14 && text.starts_with("JFIF\0"sv)); break;
      case 0xE1:
        if (text.starts_with("Exif\0\0"sv) && !std::exchange(exif_, true)) {
          header_.orientation = exif_orientation(body);
        }
        break;
      case 0xEE:
        if (body.size() >= 12 && text.starts_with("Adobe")) adobe_transform_ = body[11];
        break;
      default:
        if (marker >= 0xC0 && marker <= 0xCF && marker != 0xC8 && marker != 0xCC) {
          frame(marker, body);
        } else if (marker < 0xE0 || (marker > 0xEF && marker != 0xFE)) {
          unusual_ = true;
        }
    }
  }

  void frame(int marker, ByteSpan body) {
    if (!components_.empty() || body.size() < 9 || body.size() != 6 + 3 * std::size_t{body[5]}) {
      fail_damaged_jpeg("its frame header is malformed");
    }
    if (body[0] != 8) {
      throw BadData(cat("it is a ", int{body[0]},
                        "-bit JPEG, and only 8-bit ones are supported; "
                        "convert it to PNG"));
    }
    header_.height = load_big16(&body[1]);
    header_.width = load_big16(&body[3]);
    check_image_size(header_.width, header_.height);
    components_ = body.subspan(6);  // id, sampling factors, quantizer
    unusual_ = unusual_ || marker > 0xC1 || std::max(header_.width, header_.height) > 65500;
  }

  void huffman_tables(ByteSpan body) {
    while (body.size() >= 17) {
      const auto size = std::accumulate(body.begin() + 1, body.begin() + 17, std::size_t{16});
      if ((body[0] & 0xEC) != 0 || size > 16 + 256 || size >= body.size()) break;
      codes_[body[0] >> 4][body[0] & 3] = body.subspan(1, size);
      body = body.subspan(1 + size);
    }
    unusual_ = unusual_ || !body.empty();
  }

  void quantizers(ByteSpan body) {
    while (!body.empty()) {
      const std::size_t size = body[0] < 16 ? 64 : 128;
      if ((body[0] & 0xEC) != 0 || size >= body.size()) break;
      quantizers_[body[0] & 3] = body.subspan(1, size);
      body = body.subspan(1 + size);
    }
    unusual_ = unusual_ || !body.empty();
  }

  /// libjpeg's guess at what three components are.
  bool is_ycbcr() const {
    if (jfif_) return true;
    if (adobe_transform_ >= 0) return adobe_transform_ != 0;
    return components_[0] != 'R' || components_[3] != 'G' || components_[6] != 'B';
  }

  /// Gives each component its tables. False if one is missing, or the scan has another order.
  bool assign_tables(ByteSpan scan_header, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const int tables = scan_header[2 + 2 * i];
      const int quantizer = components_[3 * i + 2];
      auto& component = header_.components[i];
      component = {quantizers_[quantizer & 3], codes_[0][tables >> 4 & 3], codes_[1][tables & 3]};
      const bool usable = scan_header[1 + 2 * i] == components_[3 * i] && (tables & 0xCC) == 0 &&
                          quantizer < 4 && !component.quantizer.empty() &&
                          !component.dc_codes.empty() && !component.ac_codes.empty();
      if (!usable) return false;
    }
    return true;
  }

  JpegHeader finish(ByteSpan scan_header, ByteSpan scan) {
    if (components_.empty()) fail_damaged_jpeg("it has no frame header");
    const std::size_t count = components_.size() / 3;
    const int across = components_[1] >> 4;
    const int down = components_[1] & 15;
    if (count == 1) {
      header_.model = ColorModel::Gray;
    } else if (count == 3 && is_ycbcr() && (across == 1 || across == 2) &&
               (down == 1 || down == 2) && components_[4] == 0x11 && components_[7] == 0x11) {
      header_.model = ColorModel::YCbCr;
      header_.blocks_x = across;
      header_.blocks_y = down;
    }
    const bool usual = !unusual_ && header_.model != ColorModel::Rgb && across >= 1 &&
                       across <= 4 && down >= 1 && down <= 4 &&
                       scan_header.size() == 4 + 2 * count && scan_header[0] == count;
    header_.baseline = usual && assign_tables(scan_header, count);
    header_.scan = scan;
    return header_;
  }

  JpegHeader header_;
  ByteSpan components_;
  std::array<ByteSpan, 4> quantizers_{};
  std::array<std::array<ByteSpan, 4>, 2> codes_{};
  int adobe_transform_ = -1;
  bool jfif_ = false;
  bool exif_ = false;
  /// Something that is better left to libjpeg to accept or refuse.
  bool unusual_ = false;
};

}  // namespace

Sampling JpegFrame::sampling(int reduction) const {
  // In a reduced 4:2:0 image, chroma takes an IDCT of twice luma's size and needs no upsampling.
  const bool full_chroma = reduction > 1 && luma_blocks() == 4;
  return {model,
          reduction,
          divide_up(width, reduction),
          divide_up(height, reduction),
          full_chroma ? 1 : blocks_x,
          full_chroma ? 1 : blocks_y};
}

JpegHeader parse_jpeg_header(ByteSpan file) { return Parser().parse(file); }

void fail_damaged_jpeg(std::string_view cause) {
  throw BadData(cat("the JPEG is damaged (", cause, "); replace or remove it"));
}

}  // namespace stoker
