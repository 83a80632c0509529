// Reading and writing through libpng. Its error handlers throw, which unwinds its own frames too.

#include "codec/raster/libpng.h"

#include <png.h>
#include <zlib.h>

#include "base/errors.h"
#include "codec/raster/memory_file.h"
#include "stoker/image.h"

namespace stoker {
namespace {

void ignore_png_warning(png_structp /*png*/, png_const_charp /*text*/) {}

[[noreturn]] void fail_to_read_png(png_structp /*png*/, png_const_charp cause) {
  if (std::string_view(cause).ends_with(" memory")) throw std::bad_alloc();
  throw_damaged("PNG", cause);
}

[[noreturn]] void fail_to_write_png(png_structp /*png*/, png_const_charp cause) {
  throw Error(cat("cannot encode a PNG (", cause, ")"));
}

/// Owns libpng's two structures for a read or a write.
struct PngState {
  explicit PngState(bool writes)
      : writes(writes),
        png(writes ? png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_to_write_png,
                                             ignore_png_warning)
                   : png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail_to_read_png,
                                            ignore_png_warning)),
        info(png_create_info_struct(png)) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Stoker has its own
  }
  PngState(const PngState&) = delete;
  PngState& operator=(const PngState&) = delete;
  ~PngState() {
    writes ? png_destroy_write_struct(&png, &info) : png_destroy_read_struct(&png, &info, nullptr);
  }

  bool writes;
  png_structp png;
  png_infop info;
};

}  // namespace

void read_with_libpng(ByteSpan file, const Rect& region, Raster& raster) {
  const PngState state(false);
  png_structp png = state.png;
  MemoryFile in{file};
  png_set_read_fn(png, &in, [](png_structp reader, png_bytep to, std::size_t count) {
    if (static_cast<MemoryFile*>(png_get_io_ptr(reader))->read(to, count) < count)
      fail_to_read_png(reader, "it is truncated");
  });
  png_read_info(png, state.info);
  raster.set_size(png_get_image_width(png, state.info), png_get_image_height(png, state.info));
  raster.channels = png_get_channels(png, state.info);
  raster.colors = raster.channels >= 3 ? 3 : 1;
  raster.max_value = (1 << png_get_bit_depth(png, state.info)) - 1;
  if (png_get_color_type(png, state.info) == PNG_COLOR_TYPE_PALETTE) {
    png_colorp colors = nullptr;
    int count = 0;
    png_get_PLTE(png, state.info, &colors, &count);
    raster.palette.assign(256, {});
    for (int i = 0; i < count; ++i)
      raster.palette[i] = {colors[i].red, colors[i].green, colors[i].blue};
    png_bytep alpha = nullptr;
    if (png_get_tRNS(png, state.info, &alpha, &count, nullptr) != 0 && alpha != nullptr)
      raster.palette_alpha.assign(alpha, alpha + count);
  }
  if (region.empty()) return;

  png_set_packing(png);
  png_set_swap(png);
  const int passes = png_set_interlace_handling(png);
  png_read_update_info(png, state.info);
  raster.allocate(raster.whole());
  for (int pass = 0; pass < passes; ++pass) {
    for (int y = 0; y < raster.height; ++y) png_read_row(png, raster.at(0, y), nullptr);
  }
}

Bytes encode_png(const Array& pixels) {
  check_pixels(pixels);
  return write_png(pixels, static_cast<int>(pixels.shape()[2]));
}

Bytes write_png(const Array& samples, int channels) {
  constexpr std::array kTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                              PNG_COLOR_TYPE_RGB_ALPHA};
  const Shape& shape = samples.shape();
  const auto sample_bytes = static_cast<int>(size_of(samples.dtype()));
  const PngState state(true);
  png_structp png = state.png;
  Bytes file;
  png_set_write_fn(
      png, &file,
      [](png_structp writer, png_bytep from, std::size_t count) {
        append_bytes(*static_cast<Bytes*>(png_get_io_ptr(writer)), {from, count});
      },
      [](png_structp /*writer*/) {});
  // These are quick both to write and to read.
  png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_SUB);
  png_set_compression_level(png, Z_BEST_SPEED);
  png_set_compression_strategy(png, Z_RLE);
  png_set_IHDR(png, state.info, static_cast<png_uint_32>(shape[1]),
               static_cast<png_uint_32>(shape[0]), 8 * sample_bytes, kTypes.at(channels - 1),
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, state.info);
  png_set_swap(png);
  for (std::int64_t y = 0; y < shape[0]; ++y)
    png_write_row(png, &samples.bytes()[y * shape[1] * channels * sample_bytes]);
  png_write_end(png, state.info);
  return file;
}

}  // namespace stoker
