#include <gif_lib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/errors.h"
#include "codec/other_formats.h"
#include "codec/planes.h"

namespace stoker {
namespace {

[[noreturn]] void fail(const char* cause) {
  throw DataError(cat("the GIF is damaged (", cause == nullptr ? "unknown cause" : cause,
                      "); replace or remove it"));
}

int read_from_span(GifFileType* gif, GifByteType* to, int wanted) {
  ByteSpan& rest = *static_cast<ByteSpan*>(gif->UserData);
  const std::size_t count = std::min<std::size_t>(wanted, rest.size());
  std::copy_n(rest.begin(), count, to);
  rest = rest.subspan(count);
  return static_cast<int>(count);
}

struct CloseGif {
  void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
};

}  // namespace

Array decode_gif(ByteSpan file) {
  int error = 0;
  const std::unique_ptr<GifFileType, CloseGif> gif(DGifOpen(&file, read_from_span, &error));
  if (!gif) fail(GifErrorString(error));
  const auto check = [&](int result) {
    if (result == GIF_ERROR) fail(GifErrorString(gif->Error));
  };
  for (;;) {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    check(DGifGetRecordType(gif.get(), &type));
    if (type == IMAGE_DESC_RECORD_TYPE) break;
    if (type != EXTENSION_RECORD_TYPE) fail("it holds no image");
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif.get(), &code, &block));
    while (block != nullptr) check(DGifGetExtensionNext(gif.get(), &block));
  }
  check(DGifGetImageDesc(gif.get()));

  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (palette == nullptr) fail("it has no palette");
  const std::int64_t width = std::max(gif->SWidth, frame.Left + frame.Width);
  const std::int64_t height = std::max(gif->SHeight, frame.Top + frame.Height);
  check_image_size(frame.Width, frame.Height);
  check_image_size(width, height);

  Bytes indices(width * height);
  const auto read_rows = [&](int first, int step) {
    for (int y = first; y < frame.Height; y += step) {
      check(DGifGetLine(gif.get(), &indices[(frame.Top + y) * width + frame.Left], frame.Width));
    }
  };
  if (frame.Interlace) {
    read_rows(0, 8);
    for (int step = 8; step > 1; step /= 2) read_rows(step / 2, step);
  } else {
    read_rows(0, 1);
  }

  Array pixels(DType::UInt8, {height, width, 3});
  std::uint8_t* out = pixels.values<std::uint8_t>().data();
  for (const std::uint8_t index : indices) {
    if (index < palette->ColorCount) std::memcpy(out, &palette->Colors[index], 3);
    out += 3;
  }
  return pixels;
}

}  // namespace stoker
