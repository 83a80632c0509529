// stoker show

#include <iostream>

#include "commands.h"

#ifdef STOKER_WITH_OPENCV
#include <algorithm>
#include <cmath>
#include <opencv2/imgproc.hpp>

namespace stoker::cli {
namespace {

constexpr int kCell = 320;
constexpr int kGap = 4;
constexpr int kCaption = 16;
constexpr std::size_t kMostNames = 60;

cv::Scalar color_for(std::int64_t number) {
  cv::Mat pixel(1, 1, CV_8UC3,
                cv::Scalar(static_cast<double>((number % 180 + 181) * 67 % 180), 220, 255));
  cv::cvtColor(pixel, pixel, cv::COLOR_HSV2RGB);
  return pixel.at<cv::Vec3b>();
}

std::string class_name(const Schema& schema, std::int64_t label) {
  return label >= 0 && label < std::ssize(schema.classes) ? schema.classes[label]
                                                          : std::to_string(label);
}

void write_text(cv::Mat& image, const std::string& text, cv::Point corner,
                const cv::Scalar& paper) {
  int below = 0;
  const cv::Size size = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, 0.38, 1, &below);
  cv::rectangle(image, cv::Rect(corner, size + cv::Size(2, below + 1)), paper, cv::FILLED);
  cv::putText(image, text, corner + cv::Point(1, size.height + 1), cv::FONT_HERSHEY_SIMPLEX, 0.38,
              {0, 0, 0}, 1, cv::LINE_AA);
}

/// `label` colours a binary mask; a semantic one has a colour per value, and none for 0.
void tint(cv::Mat& image, const Mask& mask, std::int64_t label) {
  Array pixels = mask.pixels();
  cv::Mat values;
  cv::resize(cv::Mat(mask.height, mask.width, CV_32S, pixels.values<std::int32_t>().data()), values,
             image.size(), 0, 0, cv::INTER_NEAREST);
  std::map<int, cv::Scalar> colors;
  for (int i = 0; i < static_cast<int>(values.total()); ++i) {
    const int value = values.at<int>(i);
    if (value == 0) continue;
    if (!colors.contains(value))
      colors[value] =
          value == 255 ? cv::Scalar::all(255) : color_for(mask.values.empty() ? label : value);
    auto& pixel = image.at<cv::Vec3b>(i / image.cols, i % image.cols);
    for (int c = 0; c < 3; ++c)
      pixel[c] = static_cast<std::uint8_t>(0.55 * pixel[c] + 0.45 * colors[value][c]);
  }
}

void annotate(cv::Mat& image, const Record& record, const Schema& schema, double scale) {
  const auto floats = [&](const char* name) {
    return record.has(name) ? record.get<Array>(name).values<float>() : std::span<const float>();
  };
  const auto label_of = [&](std::size_t box) {
    return record.has(fields::kBoxLabels) ? record.get<Array>(fields::kBoxLabels).integer(box) : 0;
  };
  const auto point = [&](const float* at) {
    return cv::Point(cvRound(at[0] * scale), cvRound(at[1] * scale));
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
    cv::rectangle(image, point(&edges[4 * box]), point(&edges[4 * box + 2]) - cv::Point(1, 1),
                  color_for(label_of(box)));
  }
  if (boxes <= kMostNames && record.has(fields::kBoxLabels)) {
    for (std::size_t box = 0; box < boxes; ++box) {
      write_text(image, class_name(schema, label_of(box)), point(&edges[4 * box]),
                 color_for(label_of(box)));
    }
  }
  const auto points = floats(fields::kKeypoints);
  for (std::size_t i = 0; i < points.size() / 3; ++i) {
    if (points[3 * i + 2] == 0) continue;
    // Those that swap on a flip are red on one side and blue on the other.
    const int own = static_cast<int>(i % (points.size() / 3 / boxes));
    const int twin = schema.keypoint_flip.empty() ? own : schema.keypoint_flip[own];
    cv::circle(image, point(&points[3 * i]), 2,
               twin == own  ? cv::Scalar(255, 255, 0)
               : twin > own ? cv::Scalar(255, 30, 30)
                            : cv::Scalar(30, 120, 255),
               cv::FILLED, cv::LINE_AA);
  }
}

void draw_cell(cv::Mat cell, const Batch& batch, std::size_t sample, const Schema& schema,
               Color color) {
  const Record& record = batch.records[sample];
  Array pixels = picture_in(batch.images, sample, record.width, record.height, color);
  const cv::Mat source(record.height, record.width, color == Color::Gray ? CV_8UC1 : CV_8UC3,
                       pixels.values<std::uint8_t>().data());
  const double scale = 1.0 * kCell / std::max(source.cols, source.rows);
  cv::Mat image;
  cv::resize(source, image,
             {std::max(cvRound(source.cols * scale), 1), std::max(cvRound(source.rows * scale), 1)},
             0, 0, scale < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  if (color == Color::Gray) cv::cvtColor(image, image, cv::COLOR_GRAY2RGB);
  annotate(image, record, schema, scale);
  image.copyTo(cell(cv::Rect({0, kCaption}, image.size())));
  const auto label = record.label();
  write_text(cell,
             (label ? class_name(schema, *label) + ": " : "") +
                 record.key.substr(record.key.rfind('/') + 1, 80),
             {0, 1}, cv::Scalar::all(255));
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
  const cv::Size pitch(kCell + kGap, kCell + kCaption + kGap);
  cv::Mat sheet((count + columns - 1) / columns * pitch.height + kGap, columns * pitch.width + kGap,
                CV_8UC3, cv::Scalar::all(255));
  int drawn = 0;
  for (const Batch& batch : loader) {
    for (std::size_t sample = 0; sample < batch.size(); ++sample, ++drawn) {
      const cv::Rect cell(kGap + drawn % columns * pitch.width,
                          kGap + drawn / columns * pitch.height, kCell, kCell + kCaption);
      draw_cell(sheet(cell), batch, sample, dataset.schema(), pipeline.decode().color);
    }
  }
  const Array pixels(DType::UInt8, {sheet.rows, sheet.cols, 3}, {sheet.data, sheet.total() * 3});
  const Bytes file = arguments.output.ends_with(".jpg") || arguments.output.ends_with(".jpeg")
                         ? encode_jpeg(pixels)
                         : encode_png(pixels);
  write_file(arguments.output, {reinterpret_cast<const char*>(file.data()), file.size()});
  std::cout << "Drew " << count << " samples in " << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
#else
int stoker::cli::show(const Arguments& /*arguments*/) {
  throw Error("show draws with OpenCV; build with STOKER_WITH_OPENCV=ON");
}
#endif
