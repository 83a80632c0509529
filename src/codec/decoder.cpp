#include "codec/decoder.h"

#include <algorithm>

#include "codec/image_format.h"
#include "codec/jpeg/turbo.h"

namespace stoker {
namespace {

constexpr int kRowsOfAStrip = 512;
constexpr std::size_t kBytesOfAStrip = 32 << 20;

}  // namespace

ImageShape read_shape(const Payload& file) { return Decoder().open(file); }

void Decoder::read_header(const Payload& file, const Payload& seek_index, bool all_bands) {
  file_ = file;
  jpeg_.reset();
  index_.reset();
  coefficients_.reset();
  tiles_.reset();
  raster_.area = {};
  raster_.warning.clear();
  raster_.further_bands.clear();
  raster_.all_bands = all_bands;
  const ImageFormat format = identify(file.front());
  if (format == ImageFormat::Tiles) {
    tiles_ = TilesHeader::parse(file.front());
    shape_ = {tiles_->grid.width, tiles_->grid.height, tiles_->orientation};
    bands_ = tiles_->bands;
  } else if (format == ImageFormat::Jpeg) {
    jpeg_ = parse_jpeg_header(file.front());
    index_ = SeekIndex::parse(seek_index, *jpeg_);
  } else if (format == ImageFormat::Coefficients) {
    coefficients_ = CoefficientLayout::parse(file.front());
  } else {
    read_raster(file.front(), {}, raster_);
    shape_ = {raster_.width, raster_.height, raster_.orientation};
    bands_ = bands_of(raster_);
  }
  if (const JpegFrame* jpeg = frame()) {
    shape_ = {jpeg->width, jpeg->height, jpeg->orientation};
    bands_ = {.count = jpeg->component_count(), .colors = jpeg->component_count()};
  }
}

const JpegFrame* Decoder::frame() const {
  if (coefficients_) return &*coefficients_;
  return jpeg();
}

const ImageShape& Decoder::open(const Payload& file, const Payload& seek_index,
                                const SampleFormat& wanted) {
  read_header(file, seek_index, wanted.as_stored);
  wanted_ = wanted;
  return shape_;
}

const ImageShape& Decoder::open_all_bands(const Payload& file, const Payload& seek_index) {
  read_header(file, seek_index, true);
  wanted_ = bands_.format();
  return shape_;
}

Sampling Decoder::sampling(int reduction) const {
  const int needed = bands_needed(bands_, wanted_);
  if (const JpegFrame* jpeg = frame())
    return jpeg->sampling(jpeg->model == ColorModel::Rgb ? 1 : std::min(reduction, 8));
  return sampling_of_bands(shape_.width, shape_.height,
                           wanted_.is_plain() ? needed : wanted_.channels, wanted_.sample_bytes);
}

Planes& Decoder::decode(const Sampling& sampling, const Rect& region) {
  if (coefficients_) {
    coefficient_decoder_.decode(*coefficients_, file_, region, sampling.reduction, planes_);
  } else if (jpeg_ && index_) {
    indexed_.decode(*jpeg_, file_, *index_, region, sampling.reduction, planes_);
  } else if (jpeg_) {
    file_ = file_.whole(copy_);
    decode_with_libjpeg(file_.front(), *jpeg_, region, sampling.reduction, planes_);
  } else if (!tiles_ && !wanted_.as_stored) {
    hold_in_raster(region);
    planes_.reset(sampling, region);
    copy_to_planes(raster_, region, planes_);
  } else if (needs_no_conversion(bands_, wanted_)) {
    decode_bands(region, planes_);
  } else {
    decode_bands(region, unconverted_);
    planes_.reset(sampling, region);
    convert_bands(unconverted_, bands_, region, wanted_, planes_);
  }
  return planes_;
}

void Decoder::decode_bands(const Rect& region, Planes& planes) {
  const int count = bands_needed(bands_, wanted_);
  if (tiles_) return tile_decoder_.decode(file_, *tiles_, region, count, planes);
  hold_in_raster(region);
  planes.reset(sampling_of_bands(shape_.width, shape_.height, count, bands_.sample_bytes), region);
  copy_bands_to_planes(raster_, region, planes);
}

void Decoder::hold_in_raster(const Rect& region) {
  if (raster_.holds(region)) return;
  Rect wanted = region;
  // A region may cost as much as all rows of its blocks, so a second one is taken as a sign of
  // more.
  if (!raster_.area.empty()) {
    const int rows = raster_.block_rows != 0 ? raster_.block_rows : shape_.height;
    wanted = {0, region.top / rows * rows, shape_.width,
              std::min(round_up(region.bottom, rows), shape_.height)};
  }
  file_ = file_.whole(copy_);
  const std::string warning = raster_.warning;
  read_raster(file_.front(), wanted, raster_);
  if (warning.size() > raster_.warning.size()) raster_.warning = warning;
}

void Decoder::announce(const Sampling& sampling, const Rect& region) {
  if (file_.is_in_memory()) return;
  if (tiles_) {
    file_.announce(ranges_of_tiles(*tiles_, region), kBitmapOverread);
  } else if (coefficients_) {
    coefficient_decoder_.announce(*coefficients_, file_, region, sampling.reduction);
  } else if (jpeg_ && index_) {
    indexed_.announce(*jpeg_, file_, *index_, region, sampling.reduction);
  } else {
    file_.announce(std::array{ByteRange{file_.front().size(), file_.size()}});
  }
}

std::vector<Rect> Decoder::strips() const {
  const std::size_t row_bytes = std::size_t{1} * shape_.width * bands_.count * bands_.sample_bytes;
  const auto rows = static_cast<int>(
      std::max<std::size_t>(kBytesOfAStrip / row_bytes / kRowsOfAStrip, 1) * kRowsOfAStrip);
  std::vector<Rect> all;
  for (int top = 0; top < shape_.height; top += rows)
    all.push_back({0, top, shape_.width, std::min(top + rows, shape_.height)});
  return all;
}

void Decoder::for_each_strip(const std::function<void(const Planes&, const Rect& strip)>& visit) {
  if (!tiles_ && frame() == nullptr && raster_.block_rows == 0) hold_in_raster(raster_.whole());
  for (const Rect& strip : strips()) visit(decode(sampling(1), strip), strip);
}

void Decoder::check() {
  if (coefficients_) {
    coefficient_decoder_.restore(file_);
  } else if (tiles_) {
    for (const Rect& strip : strips()) tile_decoder_.decode(file_, *tiles_, strip, 1, planes_);
  } else if (raster_.block_rows == 0) {
    hold_in_raster(raster_.whole());
  } else {
    for (const Rect& strip : strips()) hold_in_raster(strip);
  }
}

}  // namespace stoker
