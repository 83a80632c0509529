// stoker show

#include <algorithm>
#include <cmath>
#include <iostream>

#include "commands.h"
#include "drawing.h"

namespace stoker::cli {
namespace {

constexpr int kCell = 320;
constexpr int kGap = 4;
constexpr int kCaption = 16;
constexpr std::size_t kMostNames = 60;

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
    const std::int64_t row = (2 * y + 1) * std::int64_t{mask.height} / (2 * image.height());
    for (int x = 0; x < image.width(); ++x) {
      const std::int64_t column = (2 * x + 1) * std::int64_t{mask.width} / (2 * image.width());
      const int value = values[row * mask.width + column];
      if (value == 0) continue;
      image.blend({x, y}, value == 255 ? kWhite : color_for(mask.values.empty() ? label : value),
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

Drawing draw_cell(const Batch& batch, std::size_t sample, const Schema& schema, Color color) {
  const Record& record = batch.records[sample];
  const double scale = 1.0 * kCell / std::max(record.width, record.height);
  const auto scaled = [&](int length) {
    return std::max(static_cast<int>(std::lround(length * scale)), 1);
  };
  Drawing image(picture_in(batch.images, sample, record.width, record.height, color),
                scaled(record.width), scaled(record.height));
  annotate(image, record, schema, scale);
  Drawing cell(kCell, kCell + kCaption);
  cell.paste(image, {0, kCaption});
  const auto label = record.label();
  const std::string name = record.key.substr(record.key.rfind('/') + 1, 80);
  cell.write((label ? class_name(schema, *label) + ": " : "") + name, {0, 3}, kWhite);
  return cell;
}

}  // namespace

int show(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const Dataset dataset = Dataset::open(arguments.dataset);
  if (dataset.schema().find(fields::kImage) == nullptr || dataset.size() == 0) {
    throw DataError(arguments.dataset + ": it has no images to show; use stoker dump");
  }
  const Pipeline pipeline =
      Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline);
  const int count = static_cast<int>(std::min<std::size_t>(arguments.count, dataset.size()));
  // In pairs, so that a Mix step shows.
  Loader loader(dataset, pipeline,
                {.batch_size = 2,
                 .shuffle = true,
                 .seed = arguments.loader.seed,
                 .order = {.samples = static_cast<std::uint64_t>(count)},
                 .workers = arguments.loader.workers,
                 .epochs = 1,
                 .dtype = DType::UInt8,
                 .memory_format = MemoryFormat::ChannelsLast,
                 .keep_records = true});
  const int columns =
      count <= 16 ? std::min(count, 4) : static_cast<int>(std::ceil(std::sqrt(count)));
  const Point pitch{kCell + kGap, kCell + kCaption + kGap};
  Drawing sheet(columns * pitch.x + kGap, (count + columns - 1) / columns * pitch.y + kGap);
  int drawn = 0;
  for (const Batch& batch : loader) {
    for (std::size_t sample = 0; sample < batch.size(); ++sample, ++drawn) {
      sheet.paste(draw_cell(batch, sample, dataset.schema(), pipeline.decode().color),
                  {kGap + drawn % columns * pitch.x, kGap + drawn / columns * pitch.y});
    }
  }
  const Array& pixels = sheet.pixels();
  const Bytes file = arguments.output.ends_with(".jpg") || arguments.output.ends_with(".jpeg")
                         ? encode_jpeg(pixels)
                         : encode_png(pixels);
  write_file(arguments.output, {reinterpret_cast<const char*>(file.data()), file.size()});
  std::cout << "Drew " << count << " samples in " << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
