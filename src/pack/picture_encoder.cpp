#include "pack/picture_encoder.h"

#include "base/wording.h"
#include "codec/image_format.h"
#include "codec/jpeg/turbo.h"
#include "codec/sample_files.h"
#include "store/record_format.h"

namespace stoker {
namespace {

/// Cameras and editors leave a few unused bytes after the data.
constexpr std::size_t kUsualStrayBytes = 64;
/// Unless speed is asked for, coefficient tiles may be this much larger than the user's file.
constexpr double kMostGrowth = 1.25;

}  // namespace

const ImageShape& PictureEncoder::open(Bytes& file, bool is_layer) {
  restore_jpeg(file);
  is_layer_ = is_layer;
  return is_layer || options_.fast ? decoder_.open_all_bands(file) : decoder_.open(file);
}

bool PictureEncoder::stores_plainly(const Array& samples) const {
  const std::int64_t channels = samples.shape().size() == 3 ? samples.shape()[2] : 1;
  return options_.index && samples.dtype() == DType::UInt8 && (channels == 1 || channels == 3) &&
         samples.size() <= kLargestPlainImage;
}

void PictureEncoder::note_what_is_not_loaded(std::vector<std::string>& warnings) const {
  const RasterHeader& header = decoder_.raster();
  if (!header.warning.empty()) warnings.push_back(header.warning);
  if (is_layer_) return;
  if (!header.further_bands.empty()) warnings.push_back(header.further_bands);
  if (decoder_.bands().sample_bytes == 4) {
    warnings.push_back("its samples are floats or signed, which load only in a pipeline with " +
                       worded(R"("samples": "float32")", R"(samples="float32")"));
  }
}

std::optional<JpegWalker::Result> PictureEncoder::check_jpeg(const Bytes& file,
                                                             const BlockRows::Visit& visit,
                                                             std::vector<std::string>& warnings) {
  const JpegHeader& jpeg = *decoder_.jpeg();
  const auto walked = jpeg.baseline ? walker_.walk(jpeg, visit) : std::nullopt;
  if (!walked) {
    check_with_libjpeg(file);
  } else if (walked->stray_bytes > kUsualStrayBytes) {
    warnings.push_back(
        cat("the JPEG has ", walked->stray_bytes,
            " bytes of data after its last row, as damaged files often do; look at it"));
  }
  return walked;
}

void PictureEncoder::check(const Bytes& file, std::vector<std::string>& warnings) {
  if (decoder_.jpeg() != nullptr) {
    check_jpeg(file, {}, warnings);
  } else {
    decoder_.check();
    note_what_is_not_loaded(warnings);
  }
}

Bytes PictureEncoder::finish_jpeg(Bytes& file, std::vector<std::string>& warnings, bool is_own) {
  BlockRows::Visit make_tiles;
  if (options_.index) make_tiles = [&](const BlockRows& rows) { coefficients_.add(rows); };
  auto walked = check_jpeg(file, make_tiles, warnings);
  if (!walked && decoder_.jpeg()->model != ColorModel::Rgb &&
      (options_.baseline || options_.fast)) {
    file = rewrite_as_baseline(file);
    open(file, is_layer_);
    walked = check_jpeg(file, make_tiles, warnings);
    is_own = true;
  }
  if (!walked || !options_.index) return {};
  const std::size_t most_bytes =
      options_.fast || is_own
          ? kMaxRecordBytes
          : static_cast<std::size_t>(kMostGrowth * static_cast<double>(file.size()));
  auto tiles = coefficients_.finish(file, *decoder_.jpeg(), *walked, most_bytes);
  if (!tiles) return walker_.seek_index(*decoder_.jpeg());
  file = std::move(*tiles);
  return {};
}

Bytes PictureEncoder::finish(Bytes& file, std::vector<std::string>& warnings, Origin origin) {
  if (decoder_.jpeg() != nullptr) return finish_jpeg(file, warnings, origin == Origin::Encoded);
  const bool is_plain = origin == Origin::SmallArray;
  if ((options_.fast || is_plain) && identify(file) != ImageFormat::Tiles) {
    if (!is_lossy_raster(file) && TileEncoder::can_hold(decoder_.bands())) {
      file = tiles_.encode(decoder_, kMaxRecordBytes);
      note_what_is_not_loaded(warnings);
      return {};
    }
    warnings.push_back(cat("it stays as it is, and loads slowly: ",
                           is_lossy_raster(file)
                               ? "as tiles, a lossy WebP or an AVIF would be many times as large"
                               : "tiles hold at most 16 bands, of a whole number of bits"));
  }
  check(file, warnings);
  return {};
}

}  // namespace stoker
