// stoker export

#include <iostream>

#include "commands.h"
#include "export_folder.h"
#include "json.h"
#include "stoker/detail/contact_sheet.h"

namespace stoker::cli {
namespace {

void export_originals(const Dataset& dataset, ExportFolder& folder) {
  detail::for_each_record(dataset, [&](std::size_t index, const Record& record) {
    const std::string line = detail::numbered_json(index, record, dataset.schema());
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
    const Placement& placement = batch.placements[0];
    const Array pixels =
        detail::picture_in(batch.images, 0, placement.width, placement.height, color);
    const std::size_t index = batch.indices[0];
    Json json{{"file_name", folder.add_file(std::to_string(index), ".png", encode_png(pixels))}};
    json.update(Json::parse(detail::numbered_json(index, batch.records[0], dataset.schema())));
    if (placement.region) {
      for (const double value : *placement.region) {
        const auto whole = static_cast<std::int64_t>(value);
        json["region"].push_back(static_cast<double>(whole) == value ? Json(whole) : Json(value));
      }
      json["flipped"] = placement.flipped;
    }
    json["transform"] = placement.transform;
    for (std::size_t i = 1; i < batch.views.size(); ++i) {
      const Tensor& view = batch.views[i];
      folder.add_file(std::to_string(index) + "-" + std::to_string(i), ".png",
                      encode_png(detail::picture_in(view, 0, view.shape[3], view.shape[2], color)));
    }
    folder.add_metadata(json.dump());
  }
}

}  // namespace

int export_files(const Arguments& arguments) {
  const Dataset dataset = Dataset::open(arguments.dataset);
  const Pipeline pipeline =
      Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline);
  ExportFolder folder(arguments.output, dataset.schema());
  if (arguments.pipeline.empty() || dataset.schema().find(fields::kImage) == nullptr) {
    export_originals(dataset, folder);
  } else {
    Loader loader(dataset, pipeline,
                  {.seed = arguments.loader.seed,
                   .workers = arguments.loader.workers,
                   .epochs = 1,
                   .dtype = DType::UInt8,
                   .memory_format = MemoryFormat::ChannelsLast,
                   .keep_records = true});
    export_pixels(dataset, loader, pipeline.decode().color, folder);
  }
  folder.close();
  std::cout << "Exported " << dataset.size() << " records to "
            << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
