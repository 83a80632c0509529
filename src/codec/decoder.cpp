#include "codec/decoder.h"

#include <algorithm>

#include "base/errors.h"
#include "codec/image_format.h"
#include "codec/jpeg/turbo.h"
#include "codec/other_formats.h"

namespace stoker {

void check_pixels(const Array& pixels) {
  const Shape& shape = pixels.shape();
  if (pixels.dtype() != DType::UInt8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3) ||
      pixels.size() == 0 || shape[0] * shape[1] > kMaxPixels) {
    throw UsageError("pixels must be a uint8 array of shape [height, width, 1 or 3]");
  }
}

ImageShape read_shape(ByteSpan file) {
  thread_local Decoder for_jpegs;
  if (identify(file) == ImageFormat::Jpeg) return for_jpegs.open(file);
  return Decoder().open(file);  // so that the thread does not keep the pixels
}

const ImageShape& Decoder::open(ByteSpan file, ByteSpan seek_index) {
  file_ = file;
  jpeg_.reset();
  index_.reset();
  if (pixels_.size() > 0) pixels_ = {};
  switch (identify(file)) {
    case ImageFormat::Jpeg:
      jpeg_ = parse_jpeg_header(file);
      index_ = SeekIndex::parse(seek_index, *jpeg_);
      return shape_ = {jpeg_->width, jpeg_->height, jpeg_->orientation};
    case ImageFormat::Unknown:
      throw DataError(file.empty() ? "the file is empty; replace or remove it"
                                   : "its content is not an image of any known format (a failed "
                                     "download?); replace or remove it");
    case ImageFormat::Unsupported:
      throw DataError(
          "it is a HEIC, AVIF or JPEG XL image, which Stoker cannot read; convert it to "
          "JPEG or PNG");
    case ImageFormat::Gif: pixels_ = decode_gif(file); break;
    default: pixels_ = decode_with_opencv(file);
  }
  return shape_ = {static_cast<int>(pixels_.shape()[1]), static_cast<int>(pixels_.shape()[0]),
                   chunk_orientation(file)};
}

Sampling Decoder::sampling(int reduction) const {
  if (jpeg_) return jpeg_->sampling(jpeg_->model == ColorModel::Rgb ? 1 : std::min(reduction, 8));
  return {pixels_.shape()[2] == 1 ? ColorModel::Gray : ColorModel::Rgb, 1, shape_.width,
          shape_.height};
}

Planes& Decoder::decode(const Sampling& sampling, const Rect& region) {
  if (jpeg_ && index_) {
    indexed_.decode(*jpeg_, *index_, region, sampling.reduction, planes_);
  } else if (jpeg_) {
    decode_with_libjpeg(file_, *jpeg_, region, sampling.reduction, planes_);
  } else {
    planes_.reset(sampling, region);
    for (int y = region.top; y < region.bottom; ++y) {
      const std::size_t pixel = static_cast<std::size_t>(y) * shape_.width + region.left;
      planes_.set_row(y, pixels_.bytes().data() + pixel * sampling.planes());
    }
  }
  return planes_;
}

}  // namespace stoker
