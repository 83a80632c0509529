#include "pack/record_encoder.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "codec/raster/tiff_writer.h"
#include "codec/sample_files.h"
#include "image/annotations.h"
#include "record/layers.h"
#include "record/original_size.h"
#include "record/schema_rules.h"
#include "sources/files/layer_files.h"
#include "store/pieces.h"

namespace stoker {
namespace {

constexpr int kDefaultQuality = 90;

/// "uint16 in 1 channel at 1/4 of the image's size"
std::string form_of_layer(const Field& layer) {
  const LayerScale scale = LayerScale::of(layer);
  const SampleFormat samples{static_cast<int>(layer.shape[0]),
                             static_cast<int>(size_of(layer.dtype))};
  if (scale.smaller > 1)
    return cat(samples.text(), " at 1/", scale.smaller, " of the image's size");
  if (scale.larger > 1) return cat(samples.text(), " at ", scale.larger, " times the image's size");
  return samples.text();
}

/// A file of one channel with the same picture, or nothing if it has colour.
std::optional<Bytes> as_grey_file(const Bytes& file) {
  const Array pixels = decode_image(file);
  const auto rgb = pixels.values<std::uint8_t>();
  Array grey(DType::UInt8, {pixels.shape()[0], pixels.shape()[1]});
  const auto values = grey.values<std::uint8_t>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = rgb[3 * i];
    if (values[i] != rgb[3 * i + 1] || values[i] != rgb[3 * i + 2]) return std::nullopt;
  }
  return encode_samples(grey);
}

/// An array's second or fourth channel is stored as an alpha, but is one only in 8-bit RGBA.
bool has_no_usual_alpha(const Array& samples) {
  const std::int64_t channels = samples.shape().size() == 3 ? samples.shape()[2] : 1;
  return channels == 2 || (channels == 4 && samples.dtype() != DType::UInt8);
}

}  // namespace

void check_options(const WriterOptions& options) {
  if (options.max_side < 0) throw UsageError("max_side must be positive");
  if (options.quality < 0 || options.quality > 100)
    throw UsageError("quality must be from 1 to 100");
  if (options.fast && !options.index) {
    throw UsageError(worded("--fast indexes JPEGs; leave --no-index out",
                            "fast=True indexes JPEGs; leave index=False out"));
  }
}

Schema schema_to_store(Schema schema, const WriterOptions& options) {
  if (options.max_side == 0 || schema.find(fields::kImage) == nullptr) return schema;
  if (has_layers(schema)) {
    throw UsageError(option_name("max-side") +
                     " does not go with layers; leave it out, and resize in the pipeline");
  }
  if (schema.find(kOriginalSize) == nullptr) schema.fields.push_back(original_size_field());
  return schema;
}

bool RecordEncoder::shrinks(const Record& record) const {
  return options_.max_side != 0 && std::max(record.width, record.height) > options_.max_side;
}

void RecordEncoder::make_files(Record& record) {
  const Array* image = find_field<Array>(record, fields::kImage);
  has_further_bands_ = image != nullptr && has_no_usual_alpha(*image);
  const bool is_small = image != nullptr && pictures_.stores_plainly(*image);
  origin_ = is_small ? PictureEncoder::Origin::SmallArray : PictureEncoder::Origin::Given;
  for (const Field& field : schema_.fields) {
    const Array* samples = is_picture(field) ? find_field<Array>(record, field.name) : nullptr;
    if (samples == nullptr) continue;
    const bool is_kept =
        !options_.fast && (field.type == FieldType::Layer ||
                           (options_.quality == 0 && (!is_small || samples != image)));
    with_error_prefix([&] { return cat("field '", field.name, "'"); },
                      [&] { record.fields[field.name] = file_of_samples(*samples, is_kept); });
  }
}

void RecordEncoder::encode_camera(const std::string& name, Record& record,
                                  std::vector<std::string>& warnings) {
  Record alone;
  Value& file = alone.fields[fields::kImage] = std::move(record.fields[name]);
  std::vector<std::string> own;
  check_own_image(alone, own);
  if (loses_detail(alone)) encode_again(alone, std::get<Bytes>(file));
  record.fields[name] = std::move(file);
  indexes_[name] = std::exchange(indexes_[fields::kImage], {});
  for (const std::string& warning : own)
    warnings.push_back(cat("its camera '", name, "': ", warning));
}

void RecordEncoder::check_image(Record& record, std::vector<std::string>& warnings) {
  indexes_.clear();
  const std::pair of_image(std::exchange(origin_, PictureEncoder::Origin::Given),
                           has_further_bands_);
  for (const Field& field : schema_.fields) {
    if (!is_camera(field) || find_field<Bytes>(record, field.name) == nullptr) continue;
    with_error_prefix([&] { return cat("camera '", field.name, "'"); },
                      [&] { encode_camera(field.name, record, warnings); });
  }
  std::tie(origin_, has_further_bands_) = of_image;
  check_own_image(record, warnings);
}

void RecordEncoder::check_own_image(Record& record, std::vector<std::string>& warnings) {
  has_unturned_layer_ = false;
  record.width = record.height = 0;
  Bytes* file = find_field<Bytes>(record, fields::kImage);
  if (file == nullptr) return;
  const ImageShape shape = pictures_.open(*file, false);
  record.width = shape.upright_width();
  record.height = shape.upright_height();
  orientation_ = shape.orientation;
  has_further_bands_ = has_further_bands_ || pictures_.decoder().has_further_bands();
  is_deep_ = pictures_.decoder().bands().sample_bytes == 2;
  if (loses_detail(record)) return pictures_.check(*file, warnings);
  indexes_[fields::kImage] = pictures_.finish(*file, warnings, origin_);
}

void RecordEncoder::check_layer(const Field& field, Record& record,
                                std::vector<std::string>& warnings) {
  Bytes* file = find_field<Bytes>(record, field.name);
  if (file == nullptr || record.width == 0) return;  // encode() names what is missing
  const ImageShape shape = pictures_.open(*file, true);
  const Bands bands = pictures_.decoder().bands();
  if (field.shape[0] == 1 && bands.count == 3 && bands.sample_bytes == 1) {
    if (auto grey = as_grey_file(*file)) {
      *file = std::move(*grey);
      return check_layer(field, record, warnings);
    }
  }
  const Field own = layer_like(field.name, shape, bands, {record.width, record.height});
  // A grey file gives three equal channels, and a colour file may have an alpha to spare.
  const std::int64_t channels = field.shape[0];
  const bool spares_alpha = channels == bands.colors && bands.count == channels + 1;
  const bool has_channels =
      bands.count == channels || spares_alpha || (bands.count == 1 && channels == 3);
  if (own.dtype != field.dtype || own.scale != field.scale || !has_channels) {
    throw BadData(cat("it is ", form_of_layer(own), ", but the layer is ", form_of_layer(field),
                      "; save it as the others are"));
  }
  if (spares_alpha)
    warnings.push_back(cat("its layer '", field.name,
                           "' has an alpha channel, which others lack and which is not loaded"));
  const bool keeps_its_shape = orientation_ < 5 || record.width == record.height;
  if (shape.orientation == 1 && orientation_ != 1 && keeps_its_shape) has_unturned_layer_ = true;
  std::vector<std::string> of_file;
  indexes_[field.name] = pictures_.finish(*file, of_file);
  for (const std::string& warning : of_file)
    warnings.push_back(cat("its layer '", field.name, "': ", warning));
}

/// Shrinks the image, or makes a JPEG of it.
void RecordEncoder::encode_again(Record& record, Bytes& file) {
  GeometryPlan plan(record.width, record.height);
  const bool shrink = shrinks(record);
  const int longer = std::max(record.width, record.height);
  for (Axis* axis : {&plan.x, &plan.y}) {
    const double length = static_cast<double>(axis->size) * options_.max_side / longer;
    if (shrink) axis->resize(std::max(static_cast<int>(std::lround(length)), 1));
  }
  const Bands bands = pictures_.decoder().bands();
  const bool to_jpeg = options_.quality != 0 || identify(file) == ImageFormat::Jpeg;
  const bool keeps_bands =
      !to_jpeg && (options_.fast || bands.sample_bytes > 1) && TileEncoder::can_hold(bands);
  const PictureFormat format{keeps_bands ? bands.format() : SampleFormat{bands.colors}};
  renderer_.open(file, {}, true, format.samples);
  const Array pixels = renderer_.render(plan, format);
  if (to_jpeg) {
    file = encode_jpeg(pixels, options_.quality != 0 ? options_.quality : kDefaultQuality);
  } else {
    // Tiles take its place at once, so it need not be compressed.
    file = !keeps_bands    ? encode_png(pixels)
           : options_.fast ? write_tiff(pixels, bands, 1, false)
                           : write_png_or_tiff(pixels, bands, 1);
  }
  if (shrink && std::ranges::any_of(schema_.fields, is_original_size))
    record.fields.try_emplace(kOriginalSize, Array::of(std::array{record.width, record.height}));
  follow_plan(plan, record);

  std::vector<std::string> already_given;
  pictures_.open(file, false);
  indexes_[fields::kImage] = pictures_.finish(file, already_given, PictureEncoder::Origin::Encoded);
}

void RecordEncoder::note_image(const Bytes& file) {
  Decoder& decoder = renderer_.decoder();
  notes_.add_image(file, decoder);
  if (!has_further_bands_) return;
  decoder.open_all_bands(file);
  if (decoder.bands().count > decoder.bands().colors) notes_.bands = decoder.bands().count;
}

Bytes RecordEncoder::encode(Record& record) {
  check_record(record, schema_);
  Bytes* image = find_field<Bytes>(record, fields::kImage);
  if (image != nullptr && loses_detail(record)) encode_again(record, *image);
  notes_ = {};
  notes_.add_segmentation_of(record);
  if (image != nullptr && (is_deep_ || has_further_bands_)) note_image(*image);
  Bytes value = encode_record(record, schema_, indexes_);

  // Tiles of either kind are made to be read in part, even those from another dataset.
  bool is_fast = options_.fast;
  for (const Field& field : schema_.fields) {
    if (!is_picture(field) || !record.has(field.name)) continue;
    const ImageFormat format = identify(record.get<Bytes>(field.name));
    is_fast = is_fast || format == ImageFormat::Tiles || format == ImageFormat::Coefficients;
    record.fields.erase(field.name);
  }
  return is_fast ? cut_into_pieces(std::move(value), schema_) : std::move(value);
}

}  // namespace stoker
