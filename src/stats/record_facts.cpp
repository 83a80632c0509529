#include "stats/record_facts.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/wording.h"
#include "codec/decoder.h"
#include "codec/image_format.h"
#include "codec/jpeg/turbo.h"
#include "codec/slowdown.h"
#include "codec/tiles/tile_encoder.h"
#include "dataset/scan.h"
#include "record/layers.h"
#include "record/mask.h"
#include "record/schema_rules.h"
#include "storage/read_watch.h"
#include "storage/reading_pool.h"

namespace stoker {
namespace {

const char* name_of_format(ImageFormat format, const JpegHeader* jpeg) {
  switch (format) {
    case ImageFormat::Jpeg: return jpeg->baseline ? "JPEG" : "JPEG that is not baseline";
    case ImageFormat::Coefficients: return "JPEG";
    case ImageFormat::Png: return "PNG";
    case ImageFormat::Gif: return "GIF";
    case ImageFormat::WebP: return "WebP";
    case ImageFormat::Tiff: return "TIFF";
    case ImageFormat::Bmp: return "BMP";
    case ImageFormat::Pnm: return "PNM";
    case ImageFormat::Jpeg2000: return "JPEG 2000";
    case ImageFormat::Avif: return "AVIF";
    case ImageFormat::Tiles: return "tiles";
    default: return "unknown";
  }
}

/// Says why this image or layer loads slowly, or nothing if it does not.
std::string slowness_of(const RecordView::Entry& picture) {
  if (!picture.seek_index.empty()) return {};
  const ByteSpan file = picture.payload.front();
  if (const double slowdown = slowdown_of(file); slowdown > 1) {
    return cat("the format takes about ", slowdown,
               " times as long to load as the fastest form; pack with ",
               worded("--fast", "fast=True"));
  }
  if (is_lossy_raster(file)) {
    return "a lossy WebP or an AVIF has no faster form with the same pixels; to make a JPEG of "
           "it, pack it with " +
           option_with("quality", "95");
  }
  if (identify(file) == ImageFormat::Jpeg && parse_jpeg_header(file).model != ColorModel::Rgb) {
    return "the JPEG is not indexed, so a crop decodes all rows above it; pack it with " +
           packer_name();
  }
  return {};
}

/// One per thread.
class FactReader {
 public:
  FactReader(const Dataset& dataset, bool compare_decoded)
      : dataset_(dataset), scan_(dataset), compare_decoded_(compare_decoded) {
    buffer_.confirm = true;
  }

  RecordFacts read(std::size_t index) {
    try {
      return impl_of(dataset_).with_record(
          scan_.visit(index), buffer_,
          [&](const RecordView& view) { return facts_of(index, view); });
    } catch (const BadData& error) {
      return {index, {std::string(buffer_.view.key)}, error.what()};
    }
  }

 private:
  RecordFacts facts_of(std::size_t index, const RecordView& view) {
    RecordFacts facts{index, view.to_record(false)};
    Record& record = facts.record;
    for (const RecordView::Entry& entry : view.entries) {
      if (is_picture(*entry.field) && facts.slowness.empty()) facts.slowness = slowness_of(entry);
    }
    // Without an image, the first camera stands for the record.
    const auto first = std::ranges::find(view.entries, FieldType::Image,
                                         [](const auto& entry) { return entry.field->type; });
    if (first != view.entries.end()) {
      const Payload& picture = view.image.empty() ? first->payload : view.image;
      const ImageShape& shape = decoder_.open_all_bands(picture);
      record.width = shape.upright_width();
      record.height = shape.upright_height();
      facts.format = cat(name_of_format(identify(picture.front()), decoder_.jpeg()), ", ",
                         decoder_.bands().format().text());
    }
    facts.digest = view.image.empty() ? digest_of_fields(view) : digest_of_image(view.image);
    for (const Field& field : dataset_.schema().fields) {
      if (!is_picture(field)) check_field_of(record, field, dataset_.schema());
    }
    facts.doubts = strong_doubts_about(record, dataset_.schema());
    for (Doubt& doubt : weak_doubts_about(record)) facts.doubts.push_back(std::move(doubt));
    if (record.has(fields::kSegmentation)) {
      for (const Mask& mask : record.get<std::vector<Mask>>(fields::kSegmentation)) {
        for (std::size_t run = 0; run < mask.runs.size(); ++run) {
          if (mask.runs[run] > 0)
            facts.pixels_by_mask_value[value_of_run(mask, run)] += mask.runs[run];
        }
      }
    }
    if (record.label() == -1) record.fields.erase(fields::kLabel);
    std::erase_if(record.fields, [](const auto& field) {
      return field.first != fields::kLabel && field.first != fields::kBoxes &&
             field.first != fields::kBoxLabels;
    });
    return facts;
  }

  /// The sum does not depend on the order of the fields, which two datasets may differ in.
  Digest digest_of_fields(const RecordView& view) {
    Digest digest;
    for (const RecordView::Entry& entry : view.entries) {
      if (entry.field->name == fields::kLabel) continue;
      digest.hash += hash(entry.payload.whole(memory_), hash(bytes_of(entry.field->name)));
      digest.bytes += entry.payload.size();
    }
    return digest;
  }

  /// The decoder has opened the file.
  Digest digest_of_image(const Payload& file) {
    if (identify(file.front()) == ImageFormat::Coefficients) {
      const CoefficientLayout layout = CoefficientLayout::parse(file.front());
      return {layout.file_hash, layout.file_bytes};
    }
    const JpegHeader* jpeg = decoder_.jpeg();
    if (compare_decoded_ && jpeg == nullptr && !is_lossy_raster(file.front()) &&
        TileEncoder::can_hold(decoder_.bands())) {
      return digest_of_samples();
    }
    ByteSpan bytes = file.whole(memory_);
    if (compare_decoded_ && jpeg != nullptr && !jpeg->baseline && jpeg->model != ColorModel::Rgb) {
      memory_ = rewrite_as_baseline(bytes);
      bytes = memory_;
    }
    return {hash(bytes), bytes.size()};
  }

  Digest digest_of_samples() {
    const Bands bands = decoder_.bands();
    const std::size_t row_bytes = std::size_t{1} * decoder_.shape().width * bands.sample_bytes;
    Digest digest{static_cast<std::uint64_t>(decoder_.shape().orientation)};
    decoder_.for_each_strip([&](const Planes& planes, const Rect& strip) {
      for (int y = strip.top; y < strip.bottom; ++y) {
        for (int band = 0; band < bands.count; ++band) {
          digest.hash = hash({planes.bytes_at(band, 0, y), row_bytes}, digest.hash);
          digest.bytes += row_bytes;
        }
      }
    });
    return digest;
  }

  Dataset dataset_;
  Scan scan_;
  bool compare_decoded_;
  RecordBuffer buffer_;
  Decoder decoder_;
  Bytes memory_;
};

/// Records that follow each other, which one thread reads.
struct Stretch {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::vector<RecordFacts> facts{};
};

}  // namespace

void for_facts_of_each_record(const Dataset& dataset, const FactOptions& options,
                              const std::function<void(const RecordFacts&)>& visit) {
  const std::size_t threads = std::max<std::size_t>(options.workers, 1);
  const std::size_t length = std::clamp<std::size_t>(dataset.size() / (16 * threads), 1, 64);
  std::deque<FactReader> readers;
  for (std::size_t i = 0; i < threads; ++i) readers.emplace_back(dataset, options.compare_decoded);
  ReadingPool<Stretch> pool(options.workers, {}, [&](Stretch& stretch, std::size_t thread) {
    for (std::size_t index = stretch.begin; index < stretch.end; ++index)
      stretch.facts.push_back(readers[thread].read(index));
  });
  std::size_t next = 0;
  while (next < dataset.size() || pool.size() > 0) {
    if (next < dataset.size() && pool.size() < 4 * threads) {
      pool.submit({next, std::min(next + length, dataset.size())});
      next += length;
      continue;
    }
    const Stretch stretch = pool.collect();
    for (const RecordFacts& facts : stretch.facts) visit(facts);
  }
}

}  // namespace stoker
