// What several commands share.

#include "commands.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "stoker/detail/outputs.h"

namespace stoker::cli {

Array picture_in(const Tensor& images, std::size_t sample, std::int64_t width, std::int64_t height,
                 Color color) {
  const std::int64_t channels = images.shape[1];
  Array pixels(DType::UInt8, {height, width, channels});
  const auto bytes = pixels.values<std::uint8_t>();
  for (std::int64_t y = 0; y < height; ++y) {
    std::copy_n(&images.values<std::uint8_t>()[sample * images.strides[0] + y * images.strides[2]],
                width * channels, &bytes[y * width * channels]);
  }
  if (color != Color::Bgr) return pixels;
  for (std::size_t i = 0; i < bytes.size(); i += 3) std::swap(bytes[i], bytes[i + 2]);
  return pixels;
}

std::string pipeline_name(const Arguments& arguments, const Dataset& dataset) {
  if (!arguments.pipeline.empty()) return arguments.pipeline;
  if (dataset.schema().find(fields::kImage) == nullptr) return "decode";
  return dataset.schema().find(fields::kBoxes) != nullptr ? "ssd-train" : "imagenet-train";
}

void check_output(const std::string& path, const Arguments& arguments) {
  detail::check_output(path,
                       {arguments.dataset, arguments.pipeline, arguments.indices, arguments.weights,
                        std::filesystem::path(arguments.dataset) / "meta_info.txt"});
}

void write_file(const std::string& path, std::string_view content) {
  std::ofstream out(path, std::ios::binary);
  if (!(out << content).flush())
    throw Error(path + ": cannot write it (" + std::strerror(errno) +
                "); check the folder and its free space");
}

}  // namespace stoker::cli
