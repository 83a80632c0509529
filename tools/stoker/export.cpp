// stoker export

#include <iostream>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "export_folder.h"

namespace stoker::cli {
namespace {

using Json = nlohmann::ordered_json;

void export_originals(const Dataset& dataset, ExportFolder& folder) {
  for_each_record(dataset, [&](std::size_t index, const Record& record) {
    const std::string line = json_line(index, record, dataset.schema());
    if (!record.has(fields::kImage)) return folder.add_metadata(line);
    const Json fields = Json::parse(line);
    // The key as JSON has it, so that the name written is the name on disk in any encoding.
    const auto key = fields.at("key").get<std::string>();
    Json json{{"file_name", folder.add_file(key, image_extension(record.image()), record.image())}};
    json.update(fields);
    folder.add_metadata(json.dump());
  });
}

void export_pixels(const Dataset& dataset, Loader& loader, Color color, ExportFolder& folder) {
  for (const Batch& batch : loader) {
    const Shape& shape = batch.images.shape;
    Array pixels(DType::UInt8, {shape[2], shape[3], shape[1]}, batch.images.values<std::uint8_t>());
    const auto bytes = pixels.values<std::uint8_t>();
    for (std::size_t i = 0; color == Color::Bgr && i < bytes.size(); i += 3)
      std::swap(bytes[i], bytes[i + 2]);

    const std::size_t index = batch.indices[0];
    Json json{{"file_name", folder.add_file(std::to_string(index), ".png", encode_png(pixels))}};
    json.update(Json::parse(json_line(index, batch.records[0], dataset.schema())));
    for (const double value : batch.placements[0].region) {
      const auto whole = static_cast<std::int64_t>(value);
      json["region"].push_back(static_cast<double>(whole) == value ? Json(whole) : Json(value));
    }
    json["flipped"] = batch.placements[0].flipped;
    folder.add_metadata(json.dump());
  }
}

}  // namespace

int export_files(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  const Pipeline pipeline =
      Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline);
  ExportFolder folder(arguments.folder, dataset.schema());
  if (arguments.pipeline.empty() || dataset.schema().find(fields::kImage) == nullptr) {
    export_originals(dataset, folder);
  } else {
    Loader loader(dataset, pipeline,
                  {.seed = arguments.seed,
                   .workers = arguments.workers,
                   .epochs = 1,
                   .dtype = DType::UInt8,
                   .layout = Layout::ChannelsLast,
                   .keep_records = true});
    export_pixels(dataset, loader, pipeline.decode().color, folder);
  }
  folder.close();
  std::cout << "Exported " << dataset.size() << " records to " << arguments.folder << '\n';
  return 0;
}

}  // namespace stoker::cli
