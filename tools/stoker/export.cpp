// stoker export

#include <iostream>

#include "commands.h"
#include "drawing/contact_sheet.h"
#include "export_folder.h"
#include "json.h"
#include "record/layers.h"

namespace stoker::cli {
namespace {

/// Writes the file of each layer and camera under the key, in a folder of its name.
void add_layers(const Schema& schema, const std::string& key,
                const std::function<Bytes(const std::string& name)>& file_of, ExportFolder& folder,
                Json& json) {
  for (const Field& field : schema.fields) {
    if (!is_picture(field) || field.name == fields::kImage) continue;
    const Bytes file = file_of(field.name);
    if (file.empty()) continue;
    json[field.name] = folder.add_file(field.name + "/" + key, image_extension(file), file, true);
  }
}

void export_originals(const Dataset& dataset, ExportFolder& folder) {
  const bool may_have_tiles = dataset.info().format_version > 1;
  for_each_record(dataset, true, [&](std::size_t index, const Record& record) {
    const std::string line = numbered_json(index, record, dataset.schema());
    if (std::ranges::none_of(dataset.schema().fields, is_picture)) return folder.add_metadata(line);
    const Json fields = Json::parse(line);
    // The key as JSON has it, so that the name written is the name on disk in any encoding.
    const auto key = fields.at("key").get<std::string>();
    Json json;
    if (record.has(fields::kImage)) {
      json["file_name"] =
          folder.add_file(key, image_extension(record.image()), record.image(), may_have_tiles);
    }
    json.update(fields);
    const auto file_of = [&](const std::string& name) {
      return record.has(name) ? record.get<Bytes>(name) : Bytes();
    };
    add_layers(dataset.schema(), key, file_of, folder, json);
    folder.add_metadata(json.dump());
  });
}

void export_pixels(const Dataset& dataset, Loader& loader, const Pipeline& pipeline,
                   ExportFolder& folder) {
  for (const Batch& batch : loader) {
    const Placement& placement = batch.placements[0];
    const std::size_t index = batch.indices[0];
    const auto add_picture = [&](const std::string& name, const Array& samples) {
      const Bytes file = encode_samples(samples);
      return folder.add_file(name, image_extension(file), file);
    };
    Json json{{"file_name",
               add_picture(std::to_string(index), picture_in(batch, fields::kImage, 0, pipeline))}};
    json.update(Json::parse(numbered_json(index, batch.records[0], dataset.schema())));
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
      add_picture(std::to_string(index) + "-" + std::to_string(i),
                  picture_in(view, 0, view.shape[3], view.shape[2], pipeline.decode().color));
    }
    const auto file_of = [&](const std::string& name) {
      return encode_samples(picture_in(batch, name, 0, pipeline));
    };
    add_layers(dataset.schema(), std::to_string(index), file_of, folder, json);
    folder.add_metadata(json.dump());
  }
}

}  // namespace

int export_files(const Arguments& arguments) {
  const Dataset dataset = open_dataset(arguments.dataset, arguments);
  const Pipeline pipeline =
      with_whole_images(Pipeline::open(arguments.pipeline.empty() ? "decode" : arguments.pipeline));
  const auto is_a_clip = [](const Step& step) { return step.as<steps::Clip>() != nullptr; };
  if (std::ranges::any_of(pipeline.steps(), is_a_clip) ||
      (!arguments.pipeline.empty() && has_cameras(dataset.schema())))
    throw UsageError("clips and cameras are exported as they are stored; leave --pipeline out");
  ExportFolder folder(arguments.output, dataset.schema());
  if (arguments.pipeline.empty() || dataset.schema().find(fields::kImage) == nullptr) {
    export_originals(dataset, folder);
  } else {
    Loader loader(dataset, pipeline,
                  {.seed = arguments.loader.seed,
                   .workers = arguments.loader.workers,
                   .epochs = 1,
                   .dtype = pipeline.decode().sample_type(),
                   .memory_format = MemoryFormat::ChannelsLast,
                   .keep_records = true});
    export_pixels(dataset, loader, pipeline, folder);
  }
  folder.close();
  std::cout << "Exported " << dataset.size() << " records to "
            << detail::printable(arguments.output) << '\n';
  return 0;
}

}  // namespace stoker::cli
