#include "codec/raster/tiff_writer.h"

#include <tiffio.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "base/bytes.h"

namespace stoker {
namespace {

/// The file that libtiff writes to.
struct GrowingFile {
  Bytes bytes;
  std::size_t position = 0;

  static GrowingFile& of(thandle_t handle) { return *static_cast<GrowingFile*>(handle); }

  static tmsize_t write(thandle_t handle, void* from, tmsize_t count) {
    GrowingFile& file = of(handle);
    file.bytes.resize(std::max(file.bytes.size(), file.position + count));
    std::copy_n(static_cast<const std::uint8_t*>(from), count, file.bytes.data() + file.position);
    file.position += count;
    return count;
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    GrowingFile& file = of(handle);
    if (whence == SEEK_CUR) offset += file.position;
    if (whence == SEEK_END) offset += file.bytes.size();
    return file.position = offset;
  }
};

/// Packs 16-bit samples into fewer bits each, from the highest bit down.
void pack_row(ByteSpan samples, int bits, Bytes& row) {
  row.clear();
  std::uint32_t waiting = 0;
  int waiting_bits = 0;
  for (std::size_t at = 0; at < samples.size(); at += 2) {
    waiting = waiting << bits | std::min<int>(load<std::uint16_t>(&samples[at]), (1 << bits) - 1);
    for (waiting_bits += bits; waiting_bits >= 8; waiting_bits -= 8)
      row.push_back(static_cast<std::uint8_t>(waiting >> (waiting_bits - 8)));
  }
  if (waiting_bits > 0) row.push_back(static_cast<std::uint8_t>(waiting << (8 - waiting_bits)));
}

void describe_bands(TIFF* tiff, const Bands& bands, int bits) {
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, bands.count);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, bits);
  TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, bits == 32 ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC,
               bands.colors == 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  const int extra = bands.count - bands.colors;
  const std::vector<std::uint16_t> kinds(
      extra, extra == 1 ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
  if (extra > 0) TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, extra, kinds.data());
}

}  // namespace

Bytes write_tiff(const Array& samples, const Bands& bands, int orientation, bool compressed) {
  constexpr std::size_t kSurelyUnder4GiB = std::size_t{3} << 30;
  GrowingFile file;
  const std::unique_ptr<TIFF, void (*)(TIFF*)> tiff(
      TIFFClientOpen(
          "image", samples.bytes().size() < kSurelyUnder4GiB ? "w" : "w8", &file,
          [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, GrowingFile::write,
          GrowingFile::seek, [](thandle_t) { return 0; },
          [](thandle_t handle) -> toff_t { return GrowingFile::of(handle).bytes.size(); }, nullptr,
          nullptr),
      TIFFClose);
  if (!tiff) throw std::bad_alloc();
  const auto height = static_cast<std::uint32_t>(samples.shape()[0]);
  const int bits = bands.max_value == 0 ? 32 : std::countr_one(0U + bands.max_value);
  TIFFSetField(tiff.get(), TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(samples.shape()[1]));
  TIFFSetField(tiff.get(), TIFFTAG_IMAGELENGTH, height);
  TIFFSetField(tiff.get(), TIFFTAG_ORIENTATION, orientation);
  TIFFSetField(tiff.get(), TIFFTAG_ROWSPERSTRIP, 32);
  describe_bands(tiff.get(), bands, bits);
  if (compressed) {
    TIFFSetField(tiff.get(), TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    TIFFSetField(tiff.get(), TIFFTAG_ZIPQUALITY, 1);
    if (bits == 8 || bits == 16) TIFFSetField(tiff.get(), TIFFTAG_PREDICTOR, PREDICTOR_HORIZONTAL);
  }

  const std::size_t row_bytes = samples.bytes().size() / height;
  Bytes row;  // libtiff changes the row that it is given
  bool written = true;
  for (std::uint32_t y = 0; y < height && written; ++y) {
    const ByteSpan own = samples.bytes().subspan(y * row_bytes, row_bytes);
    if (bits % 8 == 0) {
      row.assign(own.begin(), own.end());
    } else {
      pack_row(own, bits, row);
    }
    written = TIFFWriteScanline(tiff.get(), row.data(), y, 0) == 1;
  }
  if (!written || TIFFWriteDirectory(tiff.get()) == 0) throw Error("cannot encode a TIFF");
  return std::move(file.bytes);
}

}  // namespace stoker
