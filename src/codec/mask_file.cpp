#include "codec/mask_file.h"

#include <png.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/other_formats.h"

namespace stoker {
namespace {

/// `channels` is at most 3, and `sample(pixel, channel)` gives a value.
template <class Sample>
Array to_numbers(std::int64_t width, std::int64_t height, int channels, const Sample& sample) {
  Array numbers(DType::Int32, {height, width});
  const auto out = numbers.values<std::int32_t>();
  bool gray = true;
  if (channels == 3) {
    for (std::size_t i = 0; i < out.size(); ++i) {
      gray = gray && sample(i, 0) == sample(i, 1) && sample(i, 0) == sample(i, 2);
      out[i] = sample(i, 0) << 16 | sample(i, 1) << 8 | sample(i, 2);
    }
  }
  if (gray) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = sample(i, 0);
  }
  return numbers;
}

/// OpenCV would turn a palette's indices into its colours.
class PngReader {
 public:
  explicit PngReader(ByteSpan file) : in_(file) {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail,
                                  [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    png_set_read_fn(png_, &in_, [](png_structp png, png_bytep to, std::size_t count) {
      auto& in = *static_cast<ByteReader*>(png_get_io_ptr(png));
      if (in.rest().size() < count) fail(png, "it is truncated");
      std::ranges::copy(in.take(count), to);
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Array read() {
    png_read_info(png_, info_);
    const std::int64_t width = png_get_image_width(png_, info_);
    const std::int64_t height = png_get_image_height(png_, info_);
    check_image_size(width, height);
    png_set_packing(png_);
    png_set_strip_alpha(png_);
    if (png_get_channels(png_, info_) >= 3) png_set_strip_16(png_);
    png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);

    const std::size_t stride = png_get_rowbytes(png_, info_);
    Bytes bytes(stride * height);
    std::vector<png_bytep> rows(height);
    for (std::size_t y = 0; y < rows.size(); ++y) rows[y] = &bytes[y * stride];
    png_read_image(png_, rows.data());
    const int channels = png_get_channels(png_, info_);
    const bool wide = png_get_bit_depth(png_, info_) == 16;
    return to_numbers(width, height, channels, [&](std::size_t pixel, int channel) {
      return wide ? load_big16(&bytes[2 * pixel]) : bytes[pixel * channels + channel];
    });
  }

 private:
  [[noreturn]] static void fail(png_structp /*png*/, png_const_charp cause) {
    throw DataError(cat("the PNG is damaged (", cause, "); replace it"));
  }

  ByteReader in_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
};

}  // namespace

Array decode_mask(ByteSpan file) {
  const ImageFormat format = identify(file);
  if (format == ImageFormat::Png) return PngReader(file).read();
  read_shape(file);  // names what is wrong with a file that is no image
  const Array pixels =
      format == ImageFormat::Gif ? decode_gif(file) : decode_with_opencv(file, false);
  const auto channels = static_cast<int>(pixels.shape()[2]);
  return to_numbers(pixels.shape()[1], pixels.shape()[0], channels,
                    [&](std::size_t pixel, int channel) -> int {
                      return pixels.bytes()[pixel * channels + channel];
                    });
}

}  // namespace stoker
