#include "codec/decoder.h"

#include <algorithm>

#include "codec/image_format.h"
#include "codec/jpeg/turbo.h"

namespace stoker {

ImageShape read_shape(ByteSpan file) {
  thread_local Decoder for_jpegs;
  if (identify(file) == ImageFormat::Jpeg) return for_jpegs.open(file);
  return Decoder().open(file);  // so that the thread does not keep the pixels
}

const ImageShape& Decoder::open(ByteSpan file, ByteSpan seek_index) {
  file_ = file;
  jpeg_.reset();
  index_.reset();
  if (identify(file) != ImageFormat::Jpeg) {
    read_raster(file, {}, raster_);
    return shape_ = {raster_.width, raster_.height, raster_.orientation};
  }
  jpeg_ = parse_jpeg_header(file);
  index_ = SeekIndex::parse(seek_index, *jpeg_);
  return shape_ = {jpeg_->width, jpeg_->height, jpeg_->orientation};
}

Sampling Decoder::sampling(int reduction) const {
  if (jpeg_) return jpeg_->sampling(jpeg_->model == ColorModel::Rgb ? 1 : std::min(reduction, 8));
  return {raster_.gray() ? ColorModel::Gray : ColorModel::Rgb, 1, shape_.width, shape_.height};
}

Planes& Decoder::decode(const Sampling& sampling, const Rect& region) {
  if (jpeg_ && index_) {
    indexed_.decode(*jpeg_, *index_, region, sampling.reduction, planes_);
  } else if (jpeg_) {
    decode_with_libjpeg(file_, *jpeg_, region, sampling.reduction, planes_);
  } else {
    // Each region may cost as much as the whole, so a second one is taken as a sign of more.
    if (!raster_.holds(region))
      read_raster(file_, raster_.area.empty() ? region : raster_.whole(), raster_);
    planes_.reset(sampling, region);
    copy_to_planes(raster_, region, planes_);
  }
  return planes_;
}

std::string Decoder::check_raster() {
  if (!raster_.holds(raster_.whole())) read_raster(file_, raster_.whole(), raster_);
  return raster_.warning;
}

}  // namespace stoker
