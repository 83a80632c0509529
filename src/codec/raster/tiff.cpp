// Grey, RGB and palette TIFFs are read a strip or a tile at a time, and only those that the region
// touches. libtiff's own conversion to RGBA would multiply by alpha, lose a palette's indices and
// cut 16 bits short, so it serves only for the other colour spaces.

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <memory>

#include "base/errors.h"
#include "base/limits.h"
#include "codec/raster/memory_file.h"
#include "codec/raster/raster.h"

namespace stoker {
namespace {

/// A file that libtiff has opened, with its messages.
class TiffFile {
 public:
  explicit TiffFile(ByteSpan bytes) : file_{bytes} {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), note_warning, this);
    tiff_.reset(TIFFClientOpenExt(
        "image", "r", &file_,
        [](thandle_t file, void* to, tmsize_t count) {
          return static_cast<tmsize_t>(file_of(file).read(to, count));
        },
        [](thandle_t, void*, tmsize_t) { return tmsize_t{0}; }, seek, [](thandle_t) { return 0; },
        [](thandle_t file) -> toff_t { return file_of(file).bytes.size(); }, map,
        [](thandle_t, void*, toff_t) {}, options.get()));
    if (!tiff_) fail();
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  /// T is the type that libtiff gives for this tag.
  template <class T>
  T field(ttag_t tag, T otherwise) const {
    TIFFGetField(get(), tag, &otherwise);
    return otherwise;
  }

  /// Runs a decoding call, which returns whether it succeeded. Some codecs say so although they
  /// have reported an error.
  template <class Call>
  void decode(const Call& call) {
    cause_.clear();
    if (!call()) fail();
    if (cause_.starts_with("Bad code word")) {
      has_bad_fax_line_ = true;
    } else if (!cause_.empty()) {
      fail();
    }
  }

  /// A received fax often has such a line, and the decoder goes on after it.
  bool has_bad_fax_line() const { return has_bad_fax_line_; }

 private:
  [[noreturn]] void fail() const {
    if (cause_.starts_with("No space for") || cause_.starts_with("Out of memory"))
      throw std::bad_alloc();
    throw_damaged("TIFF", cause_.empty() ? "it is truncated" : cause_);
  }

  static MemoryFile& file_of(thandle_t handle) { return *static_cast<MemoryFile*>(handle); }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    MemoryFile& file = file_of(handle);
    const toff_t base = whence == SEEK_CUR   ? file.position
                        : whence == SEEK_END ? file.bytes.size()
                                             : 0;
    return file.position = base + offset;
  }

  static int map(thandle_t handle, void** data, toff_t* size) {
    *data = const_cast<std::uint8_t*>(file_of(handle).bytes.data());  // libtiff only reads it
    *size = file_of(handle).bytes.size();
    return 1;
  }

  static std::string message(const char* format, va_list arguments) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    return text.data();
  }

  void note(const std::string& cause) {
    if (cause_.empty()) cause_ = cause;
  }

  static int note_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                        va_list arguments) {
    static_cast<TiffFile*>(self)->note(message(format, arguments));
    return 1;
  }

  /// libjpeg only warns of data that it replaces with grey. Other warnings lose nothing.
  static int note_warning(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                          va_list arguments) {
    const std::string text = message(format, arguments);
    const bool is_loss = text.starts_with("Premature end of JPEG") ||
                         (text.starts_with("Corrupt JPEG") && text.find("extraneous") == text.npos);
    if (is_loss) static_cast<TiffFile*>(self)->note(text);
    return 1;
  }

  MemoryFile file_;
  std::string cause_;
  bool has_bad_fax_line_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

class TiffReader {
 public:
  TiffReader(ByteSpan file, Raster& raster) : tiff_(file), raster_(raster) {
    raster.set_size(tiff_.field(TIFFTAG_IMAGEWIDTH, 0U), tiff_.field(TIFFTAG_IMAGELENGTH, 0U));
    const int orientation = short_field(TIFFTAG_ORIENTATION, 1);
    raster.orientation = orientation >= 1 && orientation <= 8 ? orientation : 1;
    const bool is_unsigned = format_ == SAMPLEFORMAT_UINT || format_ == SAMPLEFORMAT_VOID;
    check_sample_type(is_unsigned);
    const int compression = short_field(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (TIFFIsCODECConfigured(static_cast<std::uint16_t>(compression)) == 0)
      throw_unsupported("TIFF", cat("compression ", compression));
    if (photometric_ == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && !separate_) {
      TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      photometric_ = PHOTOMETRIC_RGB;
    }
    if (needs_conversion()) {
      raster.channels = 4;
      raster.spare_channels = 1;
      raster.colors = 3;
      return;
    }
    raster.max_value = is_unsigned && bits_ <= 16 ? (1 << bits_) - 1 : 0;
    raster.block_rows = static_cast<int>(std::min<std::int64_t>(block_height(), raster.height));
    raster.colors = photometric_ == PHOTOMETRIC_RGB && bands_ >= 3 ? 3 : 1;
    if (photometric_ == PHOTOMETRIC_PALETTE) read_palette();
    read_extra_bands();
  }

  void read(const Rect& region) {
    if (needs_conversion()) return read_converted();
    read_blocks(region);
    if (tiff_.has_bad_fax_line())
      raster_.warning = "the fax has a damaged line, which is loaded incomplete; replace the file";
    if (photometric_ != PHOTOMETRIC_MINISWHITE && !premultiplied_) return;
    const std::uint8_t* end = raster_.at(region.left, region.bottom);
    for (std::uint8_t* pixel = raster_.data; pixel != end; pixel += raster_.pixel_bytes())
      correct(pixel);
  }

  /// This leaves the first page, so it comes last.
  void note_further_pages() {
    // Thumbnails, a pyramid's levels and transparency masks are no pages.
    constexpr int kMostLookedAt = 32;
    for (int i = 0; i < kMostLookedAt && TIFFReadDirectory(tiff_.get()) != 0; ++i) {
      if ((tiff_.field(TIFFTAG_SUBFILETYPE, 0U) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0)
        continue;
      raster_.warning += cat(raster_.warning.empty() ? "" : "; ",
                             "the TIFF has several pages, and only the first is loaded; save each "
                             "page as a file of its own to use them all");
      return;
    }
  }

 private:
  int short_field(ttag_t tag, std::uint16_t otherwise) const { return tiff_.field(tag, otherwise); }
  bool has_wide_integers() const { return bits_ == 32 && format_ != SAMPLEFORMAT_IEEEFP; }
  bool needs_conversion() const { return photometric_ > PHOTOMETRIC_PALETTE; }

  std::int64_t block_height() const {
    if (TIFFIsTiled(tiff_.get()) != 0) return tiff_.field(TIFFTAG_TILELENGTH, 0U);
    return std::min<std::int64_t>(tiff_.field(TIFFTAG_ROWSPERSTRIP, ~0U), raster_.height);
  }

  /// Signed and 32-bit integers become floats.
  void check_sample_type(bool is_unsigned) const {
    if (is_unsigned && bits_ >= 1 && bits_ <= 16) return;
    const bool is_signed = format_ == SAMPLEFORMAT_INT;
    const bool fits_float =
        (bits_ == 32 && (format_ == SAMPLEFORMAT_IEEEFP || is_signed || is_unsigned)) ||
        (is_signed && (bits_ == 8 || bits_ == 16));
    if (fits_float && (photometric_ == PHOTOMETRIC_MINISBLACK || photometric_ == PHOTOMETRIC_RGB))
      return;
    throw BadData(cat("the TIFF has samples of ", bits_, " bits in format ", format_,
                      ", which Stoker cannot read; save it as uint8, uint16, int16 or float32"));
  }

  void read_palette() {
    std::array<std::uint16_t*, 3> map{};
    if (TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]) == 0)
      throw_damaged("TIFF", "it has no palette");
    const std::size_t count = std::size_t{1} << bits_;
    // The entries should have 16 bits, but some writers give them 8.
    const bool wide = std::ranges::any_of(map, [&](const std::uint16_t* values) {
      return std::ranges::max(std::span(values, count)) > 255;
    });
    raster_.palette.resize(count);
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t c = 0; c < 3; ++c)
        raster_.palette[i][c] = static_cast<std::uint8_t>(map[c][i] >> (wide ? 8 : 0));
    }
  }

  /// For a picture, alpha is kept only where the colours must be divided by it.
  void read_extra_bands() {
    std::uint16_t count = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &count, &kinds);
    const int kind = count > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
    const bool has_alpha = bands_ > raster_.colors && kind != EXTRASAMPLE_UNSPECIFIED;
    premultiplied_ = has_alpha && kind == EXTRASAMPLE_ASSOCALPHA && raster_.palette.empty() &&
                     !raster_.has_floats();
    raster_.channels = raster_.all_bands ? bands_ : raster_.colors + (premultiplied_ ? 1 : 0);
    if (bands_ > raster_.colors + (has_alpha ? 1 : 0)) {
      raster_.further_bands = cat("the image has ", bands_, " bands, and only the first ",
                                  raster_.colors == 1 ? "is" : "three are",
                                  " loaded unless the pipeline's option 'channels' asks for more");
    }
  }

  void read_blocks(const Rect& region) {
    TIFF* tiff = tiff_.get();
    const bool tiled = TIFFIsTiled(tiff) != 0;
    const std::int64_t width = tiled ? tiff_.field(TIFFTAG_TILEWIDTH, 0U) : raster_.width;
    const std::int64_t height = block_height();
    RasterHeader block;
    block.set_size(width, height);
    const std::int64_t stride =
        divide_up<std::int64_t>(width * (separate_ ? 1 : bands_) * bits_, 8);
    // A small image may lie in one tile of a usual size, but a few bytes must not claim gigabytes.
    const std::int64_t picture_bytes = std::int64_t{raster_.width} * raster_.height *
                                       std::min(raster_.channels, kMaxChannels) *
                                       raster_.sample_bytes();
    if (stride * height > std::clamp<std::int64_t>(256 * picture_bytes, 256 << 20, kMaxSampleBytes))
      throw_damaged("TIFF", "a strip or tile is far larger than the picture");
    raster_.allocate(region);
    std::uint8_t* samples = raster_.spare.get(stride * height);
    for (int plane = 0; plane < (separate_ ? raster_.channels : 1); ++plane) {
      const auto band = static_cast<std::uint16_t>(plane);
      for (int top = region.top / block.height * block.height; top < region.bottom;
           top += block.height) {
        for (int left = region.left / block.width * block.width; left < region.right;
             left += block.width) {
          const tmsize_t bytes =
              stride * (tiled ? height : std::min(block.height, raster_.height - top));
          if (!tiled && top + block.height >= raster_.height) allow_padding_in_last_strip();
          tiff_.decode([&] {
            return bytes ==
                   (tiled ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, band),
                                                samples, bytes)
                          : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, band), samples,
                                                 bytes));
          });
          copy_block(samples, stride, {left, top, left + block.width, top + block.height}, plane);
        }
      }
    }
  }

  /// Some writers fill up the last strip. libdeflate then leaves the end of the picture unwritten,
  /// and libtiff reports nothing, whereas zlib stops at the right place.
  void allow_padding_in_last_strip() const {
    const std::uint32_t rows = tiff_.field(TIFFTAG_ROWSPERSTRIP, ~0U);
    const int compression = short_field(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    const bool deflated =
        compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
    if (deflated && rows != ~0U && raster_.height % rows != 0)
      TIFFSetField(tiff_.get(), TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
  }

  /// Copies the part of a strip or tile that lies within the raster's area.
  void copy_block(const std::uint8_t* samples, std::ptrdiff_t stride, const Rect& block,
                  int plane) const {
    const Rect& area = raster_.area;
    const int left = std::max(block.left, area.left);
    const std::ptrdiff_t count = std::min(block.right, area.right) - left;
    const std::ptrdiff_t step = separate_ ? 1 : bands_;
    const std::ptrdiff_t first = (left - block.left) * step;
    const int channels = separate_ ? 1 : raster_.channels;
    const bool whole_bytes = bits_ % 8 == 0;  // libtiff has put those in the machine's order
    for (int y = std::max(block.top, area.top); y < std::min(block.bottom, area.bottom); ++y) {
      const std::uint8_t* in = samples + (y - block.top) * stride;
      std::uint8_t* out = raster_.at(left, y);
      if (bits_ == 8 * raster_.sample_bytes() && !has_wide_integers() && step == raster_.channels) {
        std::copy_n(in + first * raster_.sample_bytes(), count * raster_.pixel_bytes(), out);
        continue;
      }
      for (std::ptrdiff_t x = 0; x < count; ++x) {
        for (int c = 0; c < channels; ++c) {
          const std::ptrdiff_t number = first + x * step + c;
          const std::ptrdiff_t place = x * raster_.channels + plane + c;
          if (raster_.has_floats()) {
            store(out + 4 * place, float_in(in, number));
          } else {
            raster_.set_sample(
                out, place,
                whole_bytes ? raster_.sample(in, number) : packed_sample(in, number, bits_));
          }
        }
      }
    }
  }

  float float_in(const std::uint8_t* row, std::ptrdiff_t number) const {
    if (bits_ == 8) return load<std::int8_t>(row + number);
    if (bits_ == 16) return load<std::int16_t>(row + 2 * number);
    if (!has_wide_integers()) return load<float>(row + 4 * number);
    const std::int64_t whole = format_ == SAMPLEFORMAT_INT
                                   ? std::int64_t{load<std::int32_t>(row + 4 * number)}
                                   : std::int64_t{load<std::uint32_t>(row + 4 * number)};
    const auto sample = static_cast<float>(whole);
    if (static_cast<std::int64_t>(sample) == whole) return sample;
    throw BadData(cat("the TIFF has the sample ", whole,
                      ", which float32 would round; if that is fine, save it as float32"));
  }

  /// Takes alpha out of a pixel's colours, and makes 0 black.
  void correct(std::uint8_t* pixel) const {
    const std::int64_t most = raster_.max_value;
    const std::int64_t alpha = premultiplied_ ? raster_.sample(pixel, raster_.colors) : most;
    for (int c = 0; c < raster_.colors; ++c) {
      const std::int64_t value =
          alpha == 0 ? 0 : std::min(raster_.sample(pixel, c) * most / alpha, most);
      raster_.set_sample(
          pixel, c,
          static_cast<int>(photometric_ == PHOTOMETRIC_MINISWHITE ? most - value : value));
    }
  }

  void read_converted() {
    std::array<char, 1024> objection{};
    const bool is_deep_cmyk = photometric_ == PHOTOMETRIC_SEPARATED && bits_ != 8;
    if (is_deep_cmyk || TIFFRGBAImageOK(tiff_.get(), objection.data()) == 0)
      throw_unsupported(
          "TIFF", cat("colour space ", photometric_, " in ", bands_, " bands of ", bits_, " bits"));
    raster_.allocate(raster_.whole());
    // Asking for the file's own orientation leaves the rows as they are stored.
    tiff_.decode([&] {
      return TIFFReadRGBAImageOriented(tiff_.get(), raster_.width, raster_.height,
                                       reinterpret_cast<std::uint32_t*>(raster_.data),
                                       raster_.orientation, 1) != 0;
    });
  }

  TiffFile tiff_;
  Raster& raster_;
  const int bits_ = short_field(TIFFTAG_BITSPERSAMPLE, 1);
  const int format_ = short_field(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
  const int bands_ = short_field(TIFFTAG_SAMPLESPERPIXEL, 1);
  const bool separate_ =
      short_field(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
  int photometric_ =
      short_field(TIFFTAG_PHOTOMETRIC, bands_ >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK);
  bool premultiplied_ = false;
};

}  // namespace

void read_tiff(ByteSpan file, const Rect& region, Raster& raster) {
  TiffReader reader(file, raster);
  if (!region.empty()) reader.read(region);
  reader.note_further_pages();
}

}  // namespace stoker
