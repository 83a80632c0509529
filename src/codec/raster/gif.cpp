#include <gif_lib.h>

#include <algorithm>
#include <memory>

#include "codec/raster/memory_file.h"
#include "codec/raster/raster.h"

namespace stoker {
namespace {

[[noreturn]] void fail_gif(const char* cause) {
  throw_damaged("GIF", cause == nullptr ? "unknown cause" : cause);
}

int read_gif_bytes(GifFileType* gif, GifByteType* to, int wanted) {
  return static_cast<int>(static_cast<MemoryFile*>(gif->UserData)->read(to, wanted));
}

struct CloseGif {
  void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
};

}  // namespace

/// Reads the first frame.
void read_gif(ByteSpan file, const Rect& region, Raster& raster) {
  MemoryFile in{file};
  int error = 0;
  const std::unique_ptr<GifFileType, CloseGif> gif(DGifOpen(&in, read_gif_bytes, &error));
  if (!gif) fail_gif(GifErrorString(error));
  const auto check = [&](int result) {
    if (result == GIF_ERROR) fail_gif(GifErrorString(gif->Error));
  };
  for (;;) {
    GifRecordType type = UNDEFINED_RECORD_TYPE;
    check(DGifGetRecordType(gif.get(), &type));
    if (type == IMAGE_DESC_RECORD_TYPE) break;
    if (type != EXTENSION_RECORD_TYPE) fail_gif("it holds no image");
    int code = 0;
    GifByteType* block = nullptr;
    check(DGifGetExtension(gif.get(), &code, &block));
    while (block != nullptr) check(DGifGetExtensionNext(gif.get(), &block));
  }
  check(DGifGetImageDesc(gif.get()));

  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (palette == nullptr) fail_gif("it has no palette");
  check_image_size(frame.Width, frame.Height);
  raster.set_size(std::max(gif->SWidth, frame.Left + frame.Width),
                  std::max(gif->SHeight, frame.Top + frame.Height));
  raster.palette.resize(256);
  for (int i = 0; i < palette->ColorCount; ++i) {
    const GifColorType& color = palette->Colors[i];
    raster.palette[i] = {color.Red, color.Green, color.Blue};
  }
  if (region.empty()) return;

  raster.allocate(raster.whole());
  std::fill_n(raster.data, raster.stride * raster.height, 0);  // the frame may cover only a part
  const auto read_rows = [&](int first, int step) {
    for (int y = first; y < frame.Height; y += step) {
      check(DGifGetLine(gif.get(), raster.at(frame.Left, frame.Top + y), frame.Width));
    }
  };
  if (frame.Interlace) {
    read_rows(0, 8);
    for (int step = 8; step > 1; step /= 2) read_rows(step / 2, step);
  } else {
    read_rows(0, 1);
  }
}

}  // namespace stoker
