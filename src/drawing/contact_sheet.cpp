#include "stoker/detail/contact_sheet.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/scratch.h"
#include "codec/decoder.h"
#include "codec/sample_format.h"
#include "drawing/drawing.h"
#include "stoker/detail/records.h"

namespace stoker::drawing {
namespace {

constexpr int kCell = 320;
constexpr int kGap = 4;
constexpr int kCaption = 16;
constexpr std::size_t kMostNames = 60;

bool starts_with_floats(const Dataset& dataset) {
  if (dataset.size() == 0) return false;
  try {
    const Record first = detail::stored_record(dataset, 0, true);
    Decoder decoder;
    decoder.open_all_bands(first.image());
    return decoder.bands().sample_bytes == 4;
  } catch (const DataError&) {
    return false;  // the loader names the record, if it comes to it
  }
}

/// Bright colours, in which neighbouring numbers lie far apart on the wheel of hues.
Ink color_for(std::int64_t number) {
  const double hue = static_cast<double>((number % 180 + 181) * 67 % 180) / 30;
  const auto level = [&](int offset) {
    const double place = std::fmod(hue + offset, 6);
    return static_cast<std::uint8_t>(255 - 220 * std::clamp(std::min(place, 4 - place), 0.0, 1.0));
  };
  return {level(5), level(3), level(1)};
}

std::string class_name(const Schema& schema, std::int64_t label) {
  return label >= 0 && label < std::ssize(schema.classes) ? schema.classes[label]
                                                          : std::to_string(label);
}

/// `label` colours a binary mask; a semantic one has a colour per value, and none for 0.
void tint(Drawing& image, const Mask& mask, std::int64_t label) {
  const Array pixels = mask.pixels();
  const auto values = pixels.values<std::int32_t>();
  for (int y = 0; y < image.height(); ++y) {
    const std::int64_t row = (2L * y + 1) * mask.height / (2L * image.height());
    for (int x = 0; x < image.width(); ++x) {
      const std::int64_t column = (2L * x + 1) * mask.width / (2L * image.width());
      const int value = values[row * mask.width + column];
      if (value == 0) continue;
      image.blend(
          {x, y},
          value == 255 || value < 0 ? kWhite : color_for(mask.values.empty() ? label : value),
          0.45);
    }
  }
}

void annotate(Drawing& image, const Record& record, const Schema& schema, double scale) {
  const auto floats = [&](const char* name) {
    return record.has(name) ? record.get<Array>(name).values<float>() : std::span<const float>();
  };
  const auto label_of = [&](std::size_t box) {
    return record.has(fields::kBoxLabels) ? record.get<Array>(fields::kBoxLabels).integer(box) : 0;
  };
  const auto point = [&](const float* at) {
    const auto near = [&](float value) {
      return static_cast<int>(std::lround(std::clamp(value * scale, -1e6, 1e6)));
    };
    return Point{near(at[0]), near(at[1])};
  };
  if (record.has(fields::kSegmentation))
    tint(image, record.get<std::vector<Mask>>(fields::kSegmentation)[0], 0);
  const auto edges = floats(fields::kBoxes);
  const std::size_t boxes = edges.size() / 4;
  if (record.has(fields::kMasks)) {
    for (std::size_t box = 0; box < boxes; ++box) {
      tint(image, record.get<std::vector<Mask>>(fields::kMasks)[box], label_of(box));
    }
  }
  for (std::size_t box = 0; box < boxes; ++box) {
    image.outline(point(&edges[4 * box]), point(&edges[4 * box + 2]), color_for(label_of(box)));
  }
  if (boxes <= kMostNames && record.has(fields::kBoxLabels)) {
    for (std::size_t box = 0; box < boxes; ++box) {
      image.write(class_name(schema, label_of(box)), point(&edges[4 * box]),
                  color_for(label_of(box)));
    }
  }
  const auto points = floats(fields::kKeypoints);
  for (std::size_t i = 0; i < points.size() / 3; ++i) {
    if (points[3 * i + 2] == 0) continue;
    // Those that swap on a flip are red on one side and blue on the other.
    const int own = static_cast<int>(i % (points.size() / 3 / boxes));
    const int twin = schema.keypoint_flip.empty() ? own : schema.keypoint_flip[own];
    image.dot(point(&points[3 * i]), twin == own  ? Ink{255, 255, 0}
                                     : twin > own ? Ink{255, 30, 30}
                                                  : Ink{30, 120, 255});
  }
}

/// Throws unless annotate() can index the per-box fields by the boxes.
void check_annotations(const Record& record, const Schema& schema) {
  const auto size_of_array = [&](const char* name) {
    return record.has(name) ? record.get<Array>(name).size() : 0;
  };
  const std::size_t boxes = size_of_array(fields::kBoxes) / 4;
  const std::size_t points = size_of_array(fields::kKeypoints) / 3;
  const bool masks_fit =
      !record.has(fields::kMasks) || record.get<std::vector<Mask>>(fields::kMasks).size() == boxes;
  const bool labels_fit =
      !record.has(fields::kBoxLabels) || size_of_array(fields::kBoxLabels) == boxes;
  const bool points_fit =
      points == 0 ||
      (boxes > 0 && points % boxes == 0 &&
       (schema.keypoint_flip.empty() || points / boxes == schema.keypoint_flip.size()));
  require(masks_fit && labels_fit && points_fit,
          "the masks, labels or keypoints are not one for each box, so they cannot be drawn");
}

/// The first one or three channels. Samples wider than 8 bits are stretched over their own range.
Array viewable(const Array& picture) {
  const Shape& shape = picture.shape();
  require(shape.size() == 3 && picture.size() > 0, "only an image with pixels can be drawn");
  const std::int64_t shown = shape[2] < 3 ? 1 : 3;
  if (picture.dtype() == DType::UInt8 && shown == shape[2]) return picture;
  Array pixels(DType::UInt8, {shape[0], shape[1], shown});
  const auto value_of = [&](std::size_t i) {
    return picture.number(i / shown * shape[2] + i % shown);
  };
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    if (!std::isfinite(value_of(i))) continue;
    low = std::min(low, value_of(i));
    high = std::max(high, value_of(i));
  }
  if (picture.dtype() == DType::UInt8) std::tie(low, high) = std::pair{0, 255};
  const auto bytes = pixels.values<std::uint8_t>();
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (std::isfinite(value_of(i)) && high > low)
      bytes[i] = static_cast<std::uint8_t>(std::lround(255 * (value_of(i) - low) / (high - low)));
  }
  return pixels;
}

Drawing draw_cell(const Array& samples, const Record& record, std::string_view caption,
                  const Schema& schema) {
  const Array picture = viewable(samples);
  const Shape& shape = picture.shape();
  check_annotations(record, schema);
  const double scale = kCell / static_cast<double>(std::max(shape[0], shape[1]));
  const auto scaled = [&](std::int64_t length) {
    return std::max(static_cast<int>(std::lround(static_cast<double>(length) * scale)), 1);
  };
  Drawing image(picture, scaled(shape[1]), scaled(shape[0]));
  annotate(image, record, schema, scale);
  Drawing cell(kCell, kCell + kCaption);
  cell.paste(image, {0, kCaption});
  cell.write(caption, {0, 3}, kWhite);
  return cell;
}

std::string caption_of(const Record& record, const Schema& schema) {
  const auto label = record.label();
  const std::string name = record.key.substr(record.key.rfind('/') + 1, 80);
  return label ? class_name(schema, *label) + ": " + name : name;
}

}  // namespace
}  // namespace stoker::drawing

namespace stoker::detail {

struct ContactSheet::Impl {
  static constexpr drawing::Point kPitch{drawing::kCell + drawing::kGap,
                                         drawing::kCell + drawing::kCaption + drawing::kGap};
  Schema schema;
  int columns;
  drawing::Drawing sheet;
  int drawn = 0;
};

ContactSheet::ContactSheet(int count, int columns, Schema schema) {
  require(count > 0 && columns > 0, "a contact sheet needs at least one picture and one column");
  const int rows = (count + columns - 1) / columns;
  drawing::Drawing sheet(columns * Impl::kPitch.x + drawing::kGap,
                         rows * Impl::kPitch.y + drawing::kGap);
  impl_ = std::make_unique<Impl>(Impl{std::move(schema), columns, std::move(sheet)});
}

ContactSheet::~ContactSheet() = default;

void ContactSheet::add(const Array& picture, const Record& record, std::string_view caption) {
  const drawing::Point corner{drawing::kGap + impl_->drawn % impl_->columns * Impl::kPitch.x,
                              drawing::kGap + impl_->drawn / impl_->columns * Impl::kPitch.y};
  impl_->sheet.paste(drawing::draw_cell(picture, record, caption, impl_->schema), corner);
  ++impl_->drawn;
}

const Array& ContactSheet::pixels() const { return impl_->sheet.pixels(); }

Array draw_samples(const Dataset& dataset, const Pipeline& given, int count, std::uint64_t seed,
                   std::optional<int> workers, const WarningHandler& on_warning) {
  const bool is_as_stored = given.to_json() == Pipeline().to_json();
  const Pipeline pipeline = is_as_stored && drawing::starts_with_floats(dataset)
                                ? Pipeline({}, {.samples = DType::Float32})
                                : given;
  count = static_cast<int>(std::min<std::size_t>(count, dataset.size()));
  std::vector<std::string> layers;
  for (const Field& field : dataset.schema().fields) {
    if (field.type == FieldType::Layer) layers.push_back(field.name);
  }
  // A sample's layers stand beside it.
  const int cells = 1 + static_cast<int>(layers.size());
  const int columns = count <= 16 ? std::min(count * cells, 4)
                                  : static_cast<int>(std::ceil(std::sqrt(count * cells)));
  ContactSheet sheet(count * cells, round_up(columns, cells), dataset.schema());
  // In pairs, so that a Mix step shows.
  LoaderOptions options{.batch_size = 2,
                        .shuffle = true,
                        .seed = seed,
                        .order = {.samples = static_cast<std::uint64_t>(count)},
                        .workers = workers,
                        .epochs = 1,
                        .dtype = pipeline.decode().samples,
                        .memory_format = MemoryFormat::ChannelsLast,
                        .keep_records = true};
  options.on_warning = on_warning;
  Loader loader(dataset, pipeline, options);
  for (const Batch& batch : loader) {
    for (std::size_t sample = 0; sample < batch.size(); ++sample) {
      const Record& record = batch.records[sample];
      sheet.add(picture_in(batch, sample, pipeline), record,
                drawing::caption_of(record, dataset.schema()));
      for (const std::string& name : layers)
        sheet.add(layer_in(batch, name, sample, pipeline), {}, name);
    }
  }
  return sheet.pixels();
}

Array picture_in(const Tensor& images, std::size_t sample, std::int64_t width, std::int64_t height,
                 Color color) {
  const std::int64_t channels = images.shape[1];
  Array pixels(images.dtype, {height, width, channels});
  with_sample_type(static_cast<int>(size_of(images.dtype)), [&]<class T>(T /*type*/) {
    for (std::int64_t y = 0; y < height; ++y) {
      std::copy_n(&images.values<T>()[sample * images.strides[0] + y * images.strides[2]],
                  width * channels, &pixels.values<T>()[y * width * channels]);
    }
  });
  if (color != Color::Bgr) return pixels;
  const auto bytes = pixels.values<std::uint8_t>();
  for (std::size_t i = 0; i < bytes.size(); i += 3) std::swap(bytes[i], bytes[i + 2]);
  return pixels;
}

Array picture_in(const Batch& batch, std::size_t sample, const Pipeline& pipeline) {
  const Placement& placement = batch.placements[sample];
  return picture_in(batch.images, sample, placement.width, placement.height,
                    pipeline.decode().color);
}

Array layer_in(const Batch& batch, const std::string& name, std::size_t sample,
               const Pipeline& pipeline) {
  const bool takes_color = std::ranges::any_of(pipeline.steps(), [&](const Step& step) {
    const auto* format = step.as<steps::FormatLayer>();
    return format != nullptr && format->layer == name && format->color;
  });
  const Tensor& layer = batch.fields.at(name);
  const Placement& placement = batch.placements[sample];
  return picture_in(layer, sample, placement.width * layer.shape[3] / batch.images.shape[3],
                    placement.height * layer.shape[2] / batch.images.shape[2],
                    takes_color ? pipeline.decode().color : Color::Rgb);
}

}  // namespace stoker::detail
