#include "sources/source.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/hash.h"
#include "base/wording.h"
#include "sources/formats/formats.h"
#include "sources/table_source.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

struct SourceFormat {
  std::string_view name;
  std::unique_ptr<Source> (*open)(const PackRequest&, SourcePlan);
  /// The options that it takes beyond those for all, as the command line names them.
  std::string_view takes;
};

constexpr std::string_view kForAll = "format split masks layer encoding annotated trust-size";
constexpr std::string_view kForTables = "images classes map box-format gather";

constexpr auto kFormats = std::to_array<SourceFormat>({
    {"folder", open_folder, "classes"},
    {"archive", open_folder, "classes"},
    {"masks", open_folder, "images classes"},
    {"coco", open_coco, "images classes box-format"},
    {"voc", open_voc, "images classes"},
    {"yolo", open_yolo, "images classes"},
    {"labelme", open_labelme, "images classes"},
    {"cvat", open_cvat, "images classes"},
    {"dota", open_dota, "images classes"},
    {"wider", open_wider, "images classes"},
    {"retinaface", open_retinaface, "images classes"},
    {"list", open_table, "images classes columns box-format gather"},
    {"cub", open_table, "images classes map"},
    {"table", open_table, "images classes map box-format gather decimal"},
    {"parquet", open_table, kForTables},
    {"arrow", open_table, kForTables},
    {"webdataset", open_table, "classes map box-format"},
    {"idx", open_table, "classes"},
    {"cifar10", open_table, "classes"},
    {"cifar100", open_table, "classes map"},
    {"recordio", open_table, "classes map box-format"},
    {"megatron", open_table, "map"},
    {"llmc", open_table, "map"},
    {"tokens16", open_table, "map"},
    {"tokens32", open_table, "map"},
    {"videos", open_decoded, "images classes"},
    {"lerobot", open_decoded, ""},
    {"frames", open_frame_files, "images classes"},
    {"mot", open_frame_files, "classes"},
    {"jde", open_frame_files, "images classes"},
    {"lmdb", open_lmdb, "classes columns box-format"},
    {"export", open_export, ""},
});
constexpr SourceFormat kPythonFormat{"python", open_table, kForTables};

const SourceFormat& format_called(const PackRequest& request, const std::string& name) {
  if (request.rows != nullptr && name == kPythonFormat.name) return kPythonFormat;
  const auto* found = std::ranges::find(kFormats, name, &SourceFormat::name);
  if (found != kFormats.end()) return *found;
  throw UsageError(
      cat("'", name, "' is not a source format; the formats are ", join(source_formats())));
}

/// Those that are given, of the options that only say how to read the source.
std::vector<std::string_view> options_for_the_probe(const PackOptions& options) {
  const bool has_classes =
      !std::visit([](const auto& given) { return given.empty(); }, options.classes);
  std::vector<std::string_view> given;
  for (const auto& [name, is_given] : {std::pair{"format", !options.format.empty()},
                                       {"split", !options.split.empty()},
                                       {"images", !options.images.empty()},
                                       {"masks", !options.masks.empty()},
                                       {"layer", !options.layers.empty()},
                                       {"encoding", !options.encoding.empty()},
                                       {"columns", !options.columns.empty()},
                                       {"gather", options.gather},
                                       {"map", !options.map.empty()},
                                       {"box-format", !options.box_format.empty()},
                                       {"decimal", !options.decimal.empty()},
                                       {"annotated", !options.annotated.empty()},
                                       {"trust-size", !options.trust_size.empty()},
                                       {"classes", has_classes}}) {
    if (is_given) given.emplace_back(name);
  }
  return given;
}

}  // namespace

void PackRequest::warn(const std::string& message) const {
  if (!wants_only_classes) stoker::warn(options.on_warning, message);
}

void PackRequest::fail_or_warn(const std::string& message) const {
  if (options.on_error == OnError::Fail && !wants_only_classes)
    throw BadData(cat(message, " (", option_with("on-error", "skip"), " packs the rest)"));
  warn("skipped " + message);
}

void Source::start() {
  declare_fields();
  try {
    classes_.follow(plan_, schema_);
  } catch (const DataError& error) {
    throw_with_prefix(request_.path.string(), error);
  }
}

const std::deque<SourceItem>& Source::peek(std::size_t count) {
  for (SourceItem item; ahead_.size() < count && read(item); item = {})
    ahead_.push_back(std::move(item));
  return ahead_;
}

bool Source::next(SourceItem& item) {
  if (ahead_.empty()) return read(item);
  item = std::move(ahead_.front());
  ahead_.pop_front();
  return true;
}

bool Source::take_runs(const Runs& runs) {
  if (!read_only(runs)) return false;
  ahead_.clear();
  return true;
}

bool Source::takes_split(std::string_view split) {
  if (!split.empty()) splits_.emplace(split_called(split).empty() ? split : split_called(split));
  return plan_.split.empty() || plan_.split == kAllSplits || is_same_split(split, plan_.split);
}

bool Source::takes_image(std::string_view name) {
  if (!plan_.split_by_folders) return true;
  for (const std::string_view folder : words(name.substr(0, name.rfind('/') + 1), "/")) {
    if (folder == plan_.split || !split_called(folder).empty()) return takes_split(folder);
  }
  const std::string own = plan_.images.folder.filename().string();
  return takes_split(own == plan_.split || !split_called(own).empty() ? own : "");
}

void Source::take_classes_of_schema() {
  classes_.own.names = schema_.classes;
  classes_.stored_ids = schema_.class_ids;
}

void Source::renumber(Record& record) const {
  if (classes_.own.names.empty() || classes_.own.names == plan_.classes) return;
  if (record.has(fields::kMultiHot))
    throw UsageError(request_.path.string() +
                     ": multi-hot labels cannot be renumbered; pack their source");
  for (auto& [name, value] : record.fields) {
    if (name != fields::kLabel && name != fields::kBoxLabels) continue;
    for (std::int64_t& label : std::get<Array>(value).values<std::int64_t>())
      label = classes_.label_of(std::to_string(label), false);
  }
}

std::uint64_t hash_of_decisions(SourcePlan plan) {
  std::uint64_t names = 0;
  const auto take_name = [&](fs::path& path) {
    // The source's own folder may have another name on each machine.
    names = hash(bytes_of(path == plan.source ? "" : path.filename().native()), names);
    path.clear();
  };
  for (auto* paths : {&plan.files, &plan.left_out, &plan.lists})
    std::ranges::for_each(*paths, take_name);
  for (fs::path* path : {&plan.description, &plan.listed.folder, &plan.images.folder})
    take_name(*path);
  for (auto& companion : plan.companions) take_name(companion.second.folder);
  plan.source.clear();
  plan.mounts.clear();
  plan.inferred.clear();
  plan.survey.clear();
  return hash(bytes_of(plan.to_json()), names);
}

std::vector<std::string> source_formats() {
  std::vector<std::string> names(kFormats.size());
  std::ranges::transform(kFormats, names.begin(), &SourceFormat::name);
  return names;
}

std::unique_ptr<Source> open_source(const PackRequest& request, SourcePlan plan) {
  const SourceFormat& format = format_called(request, plan.format);
  if (request.rows == nullptr && plan.files.empty() && plan.lists.empty())
    throw BadData(request.path.string() + ": the plan has neither files nor lists; add one");
  if (!plan.annotated.empty() && !is_among(plan.annotated, "stored upright"))
    throw UsageError(option_name("annotated") + " must be stored or upright");
  if (!plan.trust_size.empty() && !is_among(plan.trust_size, "declared image"))
    throw UsageError(option_name("trust-size") + " must be declared or image");
  return format.open(request, std::move(plan));
}

void check_format(const PackRequest& request, const std::string& name) {
  const SourceFormat& format = format_called(request, name);
  for (const std::string_view option : options_for_the_probe(request.options)) {
    if (is_among(option, format.takes) || is_among(option, kForAll)) continue;
    throw UsageError(cat(
        request.path.string(), ": ", option_name(option), " does not apply to the format ", name,
        "; leave it out",
        request.rows != nullptr ? "" : ", or name another format with " + option_name("format")));
  }
}

void refuse_options_of_plans(const PackRequest& request) {
  const std::vector<std::string_view> given = options_for_the_probe(request.options);
  if (given.empty()) return;
  throw UsageError(cat(request.path.string(), ": a plan settles what ", option_name(given[0]),
                       " does; leave that out, and edit the plan or make it again"));
}

}  // namespace stoker
