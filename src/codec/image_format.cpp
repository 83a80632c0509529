#include "codec/image_format.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "codec/coefficients/layout.h"
#include "codec/tiles/header.h"
#include "stoker/image.h"
#include "text/text.h"

namespace stoker {

using namespace std::string_view_literals;

ImageFormat identify(ByteSpan file) {
  const std::string_view text = text_of(file);
  const auto has = [&](std::size_t at, std::string_view magic) {
    return text.size() >= at && text.substr(at).starts_with(magic);
  };
  if (has(0, "\xFF\xD8\xFF")) return ImageFormat::Jpeg;
  if (has(0, kTilesMagic)) return ImageFormat::Tiles;
  if (has(0, kCoefficientsMagic)) return ImageFormat::Coefficients;
  if (has(0, "\x89PNG\r\n\x1A\n")) return ImageFormat::Png;
  if (has(0, "GIF87a") || has(0, "GIF89a")) return ImageFormat::Gif;
  if (has(0, "RIFF") && has(8, "WEBP")) return ImageFormat::WebP;
  if (has(0, "II*\0"sv) || has(0, "MM\0*"sv) || has(0, "II+\0"sv) || has(0, "MM\0+"sv)) {
    return ImageFormat::Tiff;
  }
  if (has(0, "BM") && has(15, "\0\0\0"sv)) return ImageFormat::Bmp;
  if (text.size() > 3 && text[0] == 'P' && text[1] >= '1' && text[1] <= '6' &&
      trim(text.substr(2, 1)).empty()) {
    return ImageFormat::Pnm;
  }
  if (has(4, "jP  ") || has(0, "\xFF\x4F\xFF\x51")) return ImageFormat::Jpeg2000;
  // A file's first brand may be a general one, with AVIF among those that follow.
  if (has(4, "ftyp") && text.substr(0, kMagicBytes).find("avi", 8) != text.npos)
    return ImageFormat::Avif;
  if (has(4, "ftyphei") || has(4, "ftypmif1") || has(4, "JXL ") || has(0, "\xFF\x0A")) {
    return ImageFormat::Unsupported;
  }
  return ImageFormat::Unknown;
}

std::string_view image_extension(ByteSpan file) {
  switch (identify(file)) {
    case ImageFormat::Jpeg: return ".jpg";
    case ImageFormat::Png: return ".png";
    case ImageFormat::Gif: return ".gif";
    case ImageFormat::WebP: return ".webp";
    case ImageFormat::Tiff: return ".tif";
    case ImageFormat::Bmp: return ".bmp";
    case ImageFormat::Pnm: return file[1] == '6' ? ".ppm" : file[1] == '5' ? ".pgm" : ".pnm";
    case ImageFormat::Jpeg2000: return ".jp2";
    case ImageFormat::Avif: return ".avif";
    default: return "";
  }
}

bool has_image_extension(std::string_view name) {
  constexpr std::array kExtensions{"jpg"sv, "jpeg"sv, "jpe"sv,  "jfif"sv, "png"sv,
                                   "gif"sv, "webp"sv, "tif"sv,  "tiff"sv, "bmp"sv,
                                   "ppm"sv, "pgm"sv,  "pbm"sv,  "pnm"sv,  "jp2"sv,
                                   "mpo"sv, "heic"sv, "heif"sv, "avif"sv, "jxl"sv};
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos &&
         std::ranges::count(kExtensions, lower(name.substr(dot + 1))) > 0;
}

int exif_orientation(ByteSpan exif) {
  if (text_of(exif).starts_with("Exif\0\0"sv)) exif = exif.subspan(6);
  const bool big_endian = text_of(exif).starts_with("MM");
  const auto number = [&](std::uint64_t at, std::uint64_t bytes) {
    std::uint64_t value = 0;
    if (at + bytes > exif.size()) return value;
    for (std::uint64_t i = 0; i < bytes; ++i) {
      value = value << 8 | exif[at + (big_endian ? i : bytes - 1 - i)];
    }
    return value;
  };
  if (number(2, 2) != 42) return 1;
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0, count = number(directory, 2); i < count; ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != 0x0112) continue;
    const bool is_long = number(entry + 2, 2) == 4;
    const std::uint64_t value = number(entry + 8, is_long ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

int chunk_orientation(ByteSpan file) {
  const ImageFormat format = identify(file);
  const bool png = format == ImageFormat::Png;
  if (!png && format != ImageFormat::WebP) return 1;
  // A PNG chunk is length, name, data, CRC; a WebP chunk is name, length, data, even padding.
  for (std::size_t at = png ? 8 : 12; at + 8 <= file.size();) {
    const std::size_t length = png ? load_big32(&file[at]) : load<std::uint32_t>(&file[at + 4]);
    if (length > file.size() - at - 8) break;
    if (text_of(file.subspan(at + (png ? 4 : 0), 4)) == (png ? "eXIf" : "EXIF")) {
      return exif_orientation(file.subspan(at + 8, length));
    }
    at += 8 + length + (png ? 4 : length % 2);
  }
  return 1;
}

}  // namespace stoker
