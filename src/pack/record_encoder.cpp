#include "pack/record_encoder.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "codec/jpeg/turbo.h"
#include "image/annotations.h"
#include "record/original_size.h"
#include "record/schema_rules.h"
#include "store/record_format.h"

namespace stoker {
namespace {

constexpr int kDefaultQuality = 90;
/// Cameras and editors leave a few unused bytes after the data.
constexpr std::size_t kUsualStrayBytes = 64;

Bytes* image_of(Record& record) {
  const auto found = record.fields.find(fields::kImage);
  return found == record.fields.end() ? nullptr : std::get_if<Bytes>(&found->second);
}

}  // namespace

void check_options(const WriterOptions& options) {
  if (options.max_side < 0) throw UsageError("max_side must be positive");
  if (options.quality < 0 || options.quality > 100)
    throw UsageError("quality must be from 1 to 100");
}

Schema schema_to_store(Schema schema, const WriterOptions& options) {
  if (options.max_side == 0 || schema.find(fields::kImage) == nullptr) return schema;
  if (schema.find(kOriginalSize) == nullptr) schema.fields.push_back(original_size_field());
  return schema;
}

void RecordEncoder::inspect(Record& record) {
  const Bytes& file = record.image();
  const GeometryPlan whole = renderer_.open(file, {}, true);
  record.width = whole.source_width;
  record.height = whole.source_height;
  const JpegHeader* jpeg = renderer_.decoder().jpeg();
  auto walked = jpeg != nullptr && jpeg->baseline ? walker_.walk(*jpeg) : std::nullopt;
  if (jpeg != nullptr && !walked) check_with_libjpeg(file);
  walked_ = std::move(walked).value_or(JpegWalker::Result{});
}

void RecordEncoder::check_image(Record& record, std::vector<std::string>& warnings) {
  walked_ = {};
  record.width = record.height = 0;
  if (image_of(record) == nullptr) return;
  inspect(record);
  if (Decoder& decoder = renderer_.decoder(); decoder.jpeg() == nullptr) {
    if (std::string warning = decoder.check_raster(); !warning.empty())
      warnings.push_back(std::move(warning));
  }
  if (walked_.stray_bytes > kUsualStrayBytes) {
    warnings.push_back(
        cat("the JPEG has ", walked_.stray_bytes,
            " bytes of data after its last row, as damaged files often do; look at it"));
  }
}

bool RecordEncoder::rewrite(Record& record) {
  Bytes* file = image_of(record);
  if (file == nullptr) return false;
  const JpegHeader* jpeg = renderer_.decoder().jpeg();
  const int longer = std::max(record.width, record.height);
  const bool shrink = options_.max_side != 0 && longer > options_.max_side;
  if (!shrink && options_.quality == 0) {
    const bool could_be_indexed = jpeg != nullptr && jpeg->model != ColorModel::Rgb;
    if (!options_.baseline || !could_be_indexed || !walked_.seek_index.empty()) return false;
    *file = rewrite_as_baseline(*file);
    return true;
  }

  GeometryPlan plan(record.width, record.height);
  for (Axis* axis : {&plan.x, &plan.y}) {
    const double length = static_cast<double>(axis->size) * options_.max_side / longer;
    if (shrink) axis->resize(std::max(static_cast<int>(std::lround(length)), 1));
  }
  const bool gray = renderer_.decoder().sampling(1).model == ColorModel::Gray;
  const Array pixels = renderer_.render(plan, gray ? Color::Gray : Color::Rgb);
  if (options_.quality != 0 || jpeg != nullptr) {
    *file = encode_jpeg(pixels, options_.quality != 0 ? options_.quality : kDefaultQuality);
  } else {
    *file = encode_png(pixels);
  }
  if (shrink && std::ranges::any_of(schema_.fields, is_original_size))
    record.fields.try_emplace(kOriginalSize, Array::of(std::array{record.width, record.height}));
  follow_plan(plan, record);
  return true;
}

Bytes RecordEncoder::encode(Record& record) {
  check_record(record, schema_);
  if (rewrite(record)) inspect(record);
  return encode_record(record, schema_, options_.index ? walked_.seek_index : ByteSpan());
}

}  // namespace stoker
