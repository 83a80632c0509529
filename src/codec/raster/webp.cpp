#include <webp/decode.h>
#include <webp/demux.h>

#include <algorithm>
#include <memory>

#include "codec/image_format.h"
#include "codec/raster/raster.h"

namespace stoker {
namespace {

void check_webp(VP8StatusCode status) {
  if (status == VP8_STATUS_OK) return;
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  throw_damaged("WebP",
                status == VP8_STATUS_NOT_ENOUGH_DATA ? "it is truncated" : "its data is not valid");
}

/// Decodes the pixels that `config` selects into the raster, from (left, top) on.
void decode_webp(ByteSpan data, WebPDecoderConfig& config, const Raster& raster, int left,
                 int top) {
  std::uint8_t* first = raster.at(left, top);
  config.output.colorspace = raster.channels == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  const auto room =
      static_cast<std::size_t>(raster.at(raster.area.left, raster.area.bottom) - first);
  config.output.u.RGBA = {first, static_cast<int>(raster.stride), room};
  check_webp(WebPDecode(data.data(), data.size(), &config));
}

/// An animation's first frame, which may cover only a part of the black canvas.
void read_first_frame(ByteSpan file, WebPDecoderConfig& config, Raster& raster) {
  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> frames(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPIterator frame;
  if (!frames || WebPDemuxGetFrame(frames.get(), 1, &frame) == 0)
    throw_damaged("WebP", "its animation is truncated or not valid");
  raster.allocate(raster.whole());
  std::fill_n(raster.data, raster.stride * raster.height, 0);
  decode_webp({frame.fragment.bytes, frame.fragment.size}, config, raster, frame.x_offset,
              frame.y_offset);
}

}  // namespace

bool is_lossy_webp(ByteSpan file) {
  constexpr int kLossless = 2;
  WebPBitstreamFeatures features;
  return identify(file) == ImageFormat::WebP &&
         WebPGetFeatures(file.data(), file.size(), &features) == VP8_STATUS_OK &&
         features.format != kLossless;
}

void read_webp(ByteSpan file, const Rect& region, Raster& raster) {
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0)
    throw Error("libwebp is not the version that Stoker was built for");
  check_webp(WebPGetFeatures(file.data(), file.size(), &config.input));
  raster.set_size(config.input.width, config.input.height);
  raster.colors = 3;
  raster.channels = raster.all_bands && config.input.has_alpha != 0 ? 4 : 3;
  raster.orientation = chunk_orientation(file);
  if (region.empty()) return;
  if (config.input.has_animation != 0) return read_first_frame(file, config, raster);

  // A lossy crop starts on an even pixel, and its chroma is interpolated as if the image ended at
  // its edges. With a margin, the region's pixels are those of the whole image.
  constexpr int kMargin = 2;
  const Rect crop{std::max(region.left - kMargin, 0) / 2 * 2,
                  std::max(region.top - kMargin, 0) / 2 * 2,
                  std::min(region.right + kMargin, raster.width),
                  std::min(region.bottom + kMargin, raster.height)};
  config.options.use_cropping = 1;
  config.options.crop_left = crop.left;
  config.options.crop_top = crop.top;
  config.options.crop_width = crop.width();
  config.options.crop_height = crop.height();
  raster.allocate(crop);
  decode_webp(file, config, raster, crop.left, crop.top);
  raster.data = raster.at(region.left, region.top);
  raster.area = region;
}

}  // namespace stoker
