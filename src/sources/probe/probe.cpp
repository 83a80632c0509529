#include "sources/probe/probe.h"

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/decoder.h"
#include "sources/files/archive_reader.h"
#include "sources/files/layer_files.h"
#include "sources/formats/formats.h"
#include "sources/frames.h"
#include "sources/probe/classes.h"
#include "sources/probe/columns.h"
#include "sources/probe/image_folder.h"
#include "sources/probe/layouts.h"
#include "sources/probe/pairs.h"
#include "sources/sequence_source.h"
#include "store/lmdb_tree.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

void mount(const PackRequest& request, const fs::path& path, SourcePlan& plan) {
  request.files.mount(path, request.options.on_warning);
  if (std::ranges::count(plan.mounts, path) == 0) plan.mounts.push_back(path);
}

bool is_an_archive(const fs::path& path) {
  return ArchiveReader::is_zip(path) || ArchiveReader::is_tar(path);
}

void plan_path(const PackRequest& request, SourcePlan& plan) {
  FileIndex& files = request.files;
  const fs::path& path = request.path;
  const std::string& asked = request.options.format;
  // A path may go on within an archive.
  for (fs::path above = path.parent_path(); !fs::exists(path) && above.has_relative_path();
       above = above.parent_path()) {
    if (is_an_archive(above)) mount(request, above, plan);
  }
  if (!files.is_file(path) && !files.is_folder(path)) {
    std::error_code error;
    const bool exists = fs::exists(fs::status(path, error));
    for (const std::string& shard : with_error_prefix(
             [&] { return path.string(); }, [&] { return numbered_names(path.native()); }))
      plan.files.emplace_back(shard);
    plan.format = "webdataset";
    if (!plan.files.empty()) return;
    throw BadData(cat(path.string(), ": cannot open it (",
                      exists ? "it is neither a file nor a folder" : error.message(),
                      "); check the path"));
  }
  if (ArchiveReader::is_tar(path) &&
      (asked.empty() ? holds_samples(path) : asked == "webdataset")) {
    plan.format = "webdataset";
    plan.files = {path};
    return;
  }
  if (is_an_archive(path)) mount(request, path, plan);
  if (plan_own_layout(request, plan)) return;
  if (files.is_folder(path)) return plan_folder(request, path, plan);
  if (path.filename() == kExportedRows && files.is_file(path.parent_path() / kExportedSchema) &&
      allows(request, "export"))
    return plan_folder(request, path.parent_path(), plan);
  if (!plan_arrow_files(request, nullptr, plan))
    plan_file(request, content_of_file(request, path), plan);
}

/// Only a file that the index has listed can be marked as read, for the summary.
std::unique_ptr<Source> open_in_index(const PackRequest& request, SourcePlan plan) {
  if (request.rows == nullptr && plan.format != "lmdb" && request.options.shard.world_size == 1 &&
      request.files.is_folder(request.path))
    const SplitTree listed(request.files, request.path, plan.split);
  return open_source(request, std::move(plan));
}

void take_options(const PackRequest& request, SourcePlan& plan) {
  const PackOptions& options = request.options;
  plan.text.encoding = options.encoding;
  plan.text.decimal = options.decimal;
  plan.box_format = options.box_format;
  plan.trust_size = options.trust_size;
  // YOLO's tools show the image upright, and a dataset's annotations lie on the upright image.
  const bool is_upright = is_among(plan.format, "yolo lmdb export");
  plan.annotated = options.annotated.empty() && is_upright ? "upright" : options.annotated;
  plan.classes = given_classes(request);
  for (const auto& layer : options.layers) plan.layers.push_back(layer.first);
}

void check_splits(const Source& source) {
  const SourcePlan& plan = source.plan();
  const fs::path& path = plan.files.size() == 1 ? plan.files[0] : source.request().path;
  if (plan.split.empty() && source.splits().size() > 1)
    refuse_to_mix(source.request().path, source.splits());
  if (plan.split.empty() || source.size() > 0 || source.request().rows != nullptr ||
      plan.format == "videos")
    return;
  throw BadData(cat(path.string(), ": none of its records is in the split '", plan.split, "'; ",
                    source.splits().empty() ? "leave out " + option_name("split")
                                            : "it has " + join(source.splits())));
}

void plan_objects(ObjectSource& source) {
  SourcePlan& plan = source.plan();
  const PackRequest& request = source.request();
  if (const std::vector<std::string> names = source.keys_without_paths(kSampleSize);
      !names.empty() && plan.lists.empty())
    take_image_rule(request, plan,
                    find_named_images(request, plan, plan.files[0], names, Search::ForImages));
  const BoxFacts& boxes = source.box_facts();
  const std::size_t misfits = boxes.misfits[static_cast<int>(BoxForm::CornerAndSize)];
  if (plan.box_format.empty() && boxes.count > 0 && 2 * misfits >= boxes.count &&
      boxes.allow(BoxForm::Corners)) {
    throw BadData(cat(plan.files[0].string(), ": ", misfits, " of its ", boxes.count,
                      " bbox fit their images or areas only as two corners, ",
                      "where COCO has x, y, width, height; say which they are with ",
                      option_with("box-format", "xyxy"), " or xywh"));
  }
}

/// Pairs the first images with the files in the places that --masks and --layer name.
void plan_companions(Source& source) {
  SourcePlan& plan = source.plan();
  const PackRequest& request = source.request();
  FileIndex& files = request.files;
  const bool wants_masks =
      !request.options.masks.empty() && !plan.companions.contains(fields::kSegmentation);
  if (!wants_masks && request.options.layers.empty()) return;
  std::map<fs::path, std::string> keys;
  std::vector<fs::path> sample;
  for (const SourceItem& item : source.peek(kSampleSize)) {
    const std::string& key = item.record.key;
    if (key.empty()) continue;
    sample.push_back(
        !item.image.empty()
            ? item.image
            : whole_path(plan.source / (has_layer_extension(key) ? key : key + ".png")));
    keys[sample.back()] = key;
  }
  const auto add_rule = [&](const std::string& name, const std::optional<Pairing>& pairing,
                            const fs::path& place, WantedFile wanted) {
    // Without a pairing, each record says that its file is missing.
    plan.companions[name] =
        pairing ? rule_for(
                      files, *pairing, [&](const fs::path& path) { return keys[path]; }, wanted)
                : FileRule{place};
  };
  if (wants_masks) {
    const fs::path place = folder_of_masks(request.options);
    add_rule(fields::kSegmentation,
             find_masks(request, sample, SplitTree(files, place, plan.split).listings()), place,
             is_an_image);
  }
  for (const auto& [name, given] : request.options.layers) {
    if (given.empty()) continue;
    const fs::path place = whole_path(given);
    if (is_lmdb_file(place) || is_lmdb_file(place / "data.mdb") || is_an_archive(place))
      mount(request, place, plan);
    const Folders folders = SplitTree(files, place, plan.split).listings();
    if (sample_of(folders, is_a_picture).empty())
      throw BadData(cat(place.string(), ": it holds no images or .npy arrays for the layer '", name,
                        "'; check the path, or convert its files"));
    const bool is_a_field = source.schema().find(name) != nullptr;
    add_rule(name,
             is_a_field ? std::nullopt : nearest_of(pairings_of(sample, folders, is_a_picture)),
             place, is_a_picture);
  }
}

/// An RGB mask that shows only greys does not tell, so many are looked at.
void plan_mask_colors(Source& source) {
  SourcePlan& plan = source.plan();
  FileIndex& files = source.request().files;
  const auto rule = plan.companions.find(fields::kSegmentation);
  if (rule == plan.companions.end() &&
      (plan.columns.empty() || source.schema().find(fields::kSegmentation) == nullptr))
    return;
  const auto has_color = [&](const SourceItem& item) {
    const auto held = item.record.fields.find(fields::kSegmentation);
    if (held != item.record.fields.end())
      return std::holds_alternative<Bytes>(held->second) &&
             is_in_color(std::get<Bytes>(held->second));
    if (!item.mask.empty() || rule == plan.companions.end()) return is_in_color(files, item.mask);
    return std::ranges::any_of(
        files.companions(rule->second, item.record.key, item.image, is_an_image),
        [&](const fs::path& mask) { return is_in_color(files, mask); });
  };
  if (plan.format != "masks")
    plan.masks_have_color = std::ranges::any_of(source.peek(kSampleSize), has_color);
  if (!plan.masks_have_color || !source.classes().own.colors.empty()) return;
  source.request().warn(source.request().path.string() +
                        ": the masks are in colour, so a pixel's value is stored as 0xRRGGBB");
}

}  // namespace

std::optional<SourcePlan> saved_plan(const fs::path& path) {
  if (!fs::is_regular_file(path) || is_lmdb_file(path)) return std::nullopt;
  // An editor may have moved the key that tells a plan to its end.
  const std::string text = try_to_decode(text_of(read_head(path, 4 << 20)), "").value_or("");
  if (text.find("\"stoker_plan\"") == text.npos ||
      !(trim(text).starts_with('{') || is_comment(text)))
    return std::nullopt;
  const auto place = [&] { return path.string(); };
  return with_error_prefix(
      place, [&] { return SourcePlan::from_json(read_text(path), path.parent_path()); });
}

std::unique_ptr<Source> follow_plan(const PackRequest& request, SourcePlan plan) {
  request.files.set_encoding(plan.text.encoding);
  for (const fs::path& path : plan.mounts) request.files.mount(path, request.options.on_warning);
  std::unique_ptr<Source> source = open_in_index(request, std::move(plan));
  source->survey();
  source->start();
  return source;
}

std::unique_ptr<Source> probe_source(const PackRequest& request) {
  const PackOptions& options = request.options;
  request.files.set_encoding(options.encoding);
  if (!options.format.empty() && request.rows != nullptr)
    throw UsageError(cat(request.path.string(), ": ", option_name("format"),
                         " applies only to files; leave it out"));
  if (!options.format.empty()) check_format(request, options.format);
  SourcePlan plan{.source = request.path, .split = options.split};
  while (plan.split.ends_with('/')) plan.split.pop_back();
  for (const fs::path& place : {whole_path(options.images), folder_of_masks(options)}) {
    if (is_an_archive(place)) mount(request, place, plan);
  }
  if (request.rows != nullptr) {
    plan.format = request.rows->table.open_arrow ? "arrow" : "python";
  } else {
    plan_path(request, plan);
  }
  check_format(request, plan.format);
  take_options(request, plan);

  std::unique_ptr<Source> source = open_in_index(request, std::move(plan));
  auto* table = dynamic_cast<TableSource*>(source.get());
  table != nullptr ? plan_columns(*table) : source->survey();
  check_splits(*source);
  if (auto* objects = dynamic_cast<ObjectSource*>(source.get())) plan_objects(*objects);
  plan_classes(*source);
  source->start();
  if (dynamic_cast<SequenceSource*>(source.get()) != nullptr) {
    require(options.masks.empty() && options.layers.empty(),
            "frames are packed without masks and layers; add those with a Writer");
    return source;
  }
  plan_companions(*source);
  plan_mask_colors(*source);
  return source;
}

void visit_again(const Source& source, const std::function<bool(SourceItem&)>& visit) {
  const PackRequest& first = source.request();
  PackOptions quiet = first.options;
  quiet.on_warning = [](const std::string& /*warning*/) {};
  PairedItems items(
      follow_plan({first.path, quiet, first.files, first.output, first.rows}, source.plan()));
  for (SourceItem item; items.next(item) && visit(item); item = {}) continue;
}

std::string frame_shown_by(const Source& source) {
  const GivenRows* rows = source.request().rows;
  if (rows != nullptr && rows->rereading != Rereading::Cheap) return "";
  const FileIndex& files = source.request().files;
  std::map<std::string, std::size_t> counts;
  const auto look_at = [&](const SourceItem& item) {
    const auto file_of = [&](const fs::path& path, const char* field) {
      const auto held = item.record.fields.find(field);
      return held != item.record.fields.end() && std::holds_alternative<Bytes>(held->second)
                 ? std::get<Bytes>(held->second)
                 : files.read(path);
    };
    const ImageShape shape = read_shape(file_of(item.image, fields::kImage));
    if (!shape.transposed() || shape.width == shape.height) return;
    Size declared{item.declared_width, item.declared_height};
    if (!item.mask.empty() || item.record.has(fields::kSegmentation) || !item.layers.empty()) {
      const bool has_a_mask = !item.mask.empty() || item.record.has(fields::kSegmentation);
      const ImageShape mask = read_shape(layer_file(
          file_of(has_a_mask ? item.mask : item.layers.begin()->second, fields::kSegmentation)));
      if (!has_a_mask && mask.orientation != 1) return;
      declared = {mask.width, mask.height};
    }
    const std::string_view frame = frame_of(item.record, declared, {shape.height, shape.width});
    if (!frame.empty()) ++counts[std::string(frame)];
  };
  constexpr std::size_t kEnough = 16;
  visit_again(source, [&](const SourceItem& item) {
    problem_in([&] { look_at(item); });
    return counts.empty() || (counts.size() == 1 && counts.begin()->second < kEnough);
  });
  // These tools show the image upright.
  if (counts.empty() && is_among(source.plan().format, "labelme cvat")) return "upright";
  return counts.size() == 1 ? counts.begin()->first : "";
}

}  // namespace stoker
