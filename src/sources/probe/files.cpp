// The plans of sources that one file describes.

#include <ranges>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "sources/files/layer_files.h"
#include "sources/formats/formats.h"
#include "sources/formats/yolo_config.h"
#include "sources/probe/image_folder.h"
#include "sources/probe/layouts.h"
#include "sources/rows/rows.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

using Words = std::vector<std::string_view>;

std::vector<Words> sampled_lines(const Content& file) {
  std::vector<Words> lines;
  for (const std::string& line : file.lines) {
    Words parts = words(line, " \t,;\"#");
    if (!line.starts_with('#') && !parts.empty()) lines.push_back(std::move(parts));
  }
  return lines;
}

void take_columns(const PackRequest& request, TextFormat& text) {
  const auto fail = [](const auto&... why) {
    throw UsageError(cat(option_name("columns"), why...));
  };
  for (const std::string& given : request.options.columns) {
    const std::string usual = usual_name(given);
    const std::string name(usual.empty()                              ? "_"
                           : usual == "count" && text.columns.empty() ? "count"
                                                                      : trim(given));
    if (name != "_" && std::ranges::count(text.columns, name) > 0)
      fail(" names '", name, "' twice; rename one");
    text.columns.push_back(name);
  }
  if (std::ranges::count(text.columns, "label", usual_name) > 1)
    fail(" names more than one label; rename all but one");
  text.values_repeat = find_box_columns(text.columns).has_value();
  if (!text.values_repeat && (text.columns[0] == "count" || has_part_of_a_box(text.columns)))
    fail(" has only part of a box; give x1,y1,x2,y2 or x,y,w,h or cx,cy,w,h");
}

/// All layers follow the image's path if the line has that many, and otherwise those without a
/// folder.
void take_layers(const PackRequest& request, const Words& line, TextFormat& text) {
  const auto paths = std::ranges::count_if(line, has_layer_extension);
  for (const auto& [name, folder] : request.options.layers) {
    if (paths > std::ssize(request.options.layers) || folder.empty()) text.columns.push_back(name);
  }
  if (text.columns.empty() && paths > 1 && !request.options.layers.empty()) {
    throw UsageError(cat(request.path.string(), ": its lines have fewer paths than there are ",
                         "layers; say which they are with ", option_name("columns")));
  }
}

/// The part of a YOLO dataset that its file names. Such paths are often those of another machine.
fs::path find_part(const PackRequest& request, const fs::path& config, const std::string& root,
                   const std::string& given) {
  const FileIndex& files = request.files;
  const auto exists = [&](const fs::path& path) {
    return files.is_file(whole_path(path)) || files.is_folder(whole_path(path));
  };
  const bool has_images = !request.options.images.empty();
  const fs::path beside = has_images ? request.options.images : config.parent_path();
  std::string end = key_of(root.empty() || given.starts_with('/') ? given : root + "/" + given);
  const std::size_t splits = splits_named_in(given).size();
  // Roboflow's paths start with a "../" that leads out of the dataset.
  for (const bool is_whole : {false, true}) {
    for (std::string rest = end; splits_named_in(rest).size() >= splits;
         rest.erase(0, rest.find('/') + 1)) {
      const bool leads_out = rest.starts_with("../") || rest.starts_with('/');
      const bool is_tried = is_whole || (root.empty() ? rest.starts_with('/') : rest == end)
                                ? !has_images
                                : !leads_out;
      if (is_tried && !rest.empty() && exists(beside / rest)) return whole_path(beside / rest);
      if (rest.find('/') == rest.npos) break;
    }
  }
  if (has_images && std::ranges::all_of(splits_named_in(given), [&](auto split) {
        return names_split(whole_path(beside).native(), split);
      }))
    return whole_path(beside);
  throw BadData(cat(config.string(), ": '", given, "' is not in ", beside.string(),
                    "; correct it, or give the ", "dataset's folder with ", option_name("images")));
}

}  // namespace

std::string command_for(const fs::path& source, const std::string& option) {
  return worded(cat("`folder2lmdb ", shell_word(source.native()), " OUTPUT",
                    option.empty() ? "" : " ", option, "`"),
                cat("stoker.pack(\"", source.string(), "\", output", option.empty() ? "" : ", ",
                    option, ")"));
}

void refuse_to_mix(const fs::path& source, const std::set<std::string>& splits) {
  std::vector<std::string> commands;
  for (const std::string& split : splits)
    commands.push_back(command_for(source, option_with("split", split)));
  throw UsageError(cat(source.string(), ": it holds the splits ", join(splits), "; pack one with ",
                       join(commands), ", or mix them with ", option_with("split", kAllSplits)));
}

void plan_values(const PackRequest& request, const Content& file, SourcePlan& plan) {
  TextFormat& text = plan.text;
  if (!request.options.columns.empty()) take_columns(request, text);
  const std::vector<Words> lines = sampled_lines(file);
  if (lines.empty()) return;
  if (text.columns.empty()) take_layers(request, lines[0], text);
  const fs::path beside = file.path.parent_path();
  plan.images.folder = request.options.images.empty() ? beside : whole_path(request.options.images);
  const auto exists = [&](std::string_view name) {
    bool found = true;
    problem_in([&] { found = request.files.is_file(request.files.locate(plan.images, name)); });
    return found;
  };

  const auto path_in = [](const Words& line) {
    return std::ranges::find_if(line, has_image_extension);
  };
  const auto is_a_number = [](std::string_view word) { return parse_number(word).has_value(); };
  const auto starts_so = [&](const Words& line) {
    return is_a_number(line[0]) && path_in(line) != line.end();
  };
  if (std::ranges::all_of(lines, starts_so) &&
      !exists({lines[0][0].begin(), path_in(lines[0])->end()}))
    text.values_before_path = std::ranges::find_if_not(lines[0], is_a_number) - lines[0].begin();
  if (!text.columns.empty()) return;

  std::set<std::string_view> firsts;
  std::size_t with_values = 0;
  std::size_t with_sentences = 0;
  for (const Words& line : lines) {
    firsts.insert(line[0]);
    const auto path = path_in(line);
    const bool has_more = path != line.end() ? path + 1 != line.end()
                                             : line.size() > 1 && with_values == 0 &&
                                                   !exists({line[0].begin(), line.back().end()});
    with_values += has_more ? 1 : 0;
    if (path != line.end() && std::count_if(path + 1, line.end(), std::not_fn(is_a_number)) >= 5)
      ++with_sentences;
  }
  // A line starts with its number, as im2rec's and CUB's do, or else with its label.
  const auto counts_up = [&] {
    return firsts.size() == lines.size() && (lines.size() > 2 || parse_integer(lines[0][0]) <= 1);
  };
  if (text.values_before_path > 1 ||
      (text.values_before_path == 1 && (with_values > 0 || counts_up())))
    text.columns = {"_"};
  if (with_values > 0 || text.values_before_path > text.columns.size())
    text.columns.emplace_back(2 * with_sentences > lines.size() ? "caption" : "label");
  if (!text.columns.empty())
    plan.inferred.push_back(
        cat("The values on a line are ", join(text.columns), " (", option_name("columns"), ")"));
}

void plan_yolo_config(const PackRequest& request, const fs::path& file, SourcePlan& plan) {
  YoloConfig config = read_yolo_config(request.files, file);
  const std::string root = config.paths.contains("path") ? config.paths["path"][0] : "";
  plan.format = "yolo";
  plan.description = file;
  if (file.extension() == ".data") {
    if (!config.paths.contains("names"))
      throw BadData(file.string() + ": it has no line for 'names'; add one");
    PackOptions plain;
    plan.description =
        find_part({request.path, plain, request.files}, file, "", config.paths["names"][0]);
  }
  if (plan.split.empty())
    plan.inferred.push_back(cat("The split is train (", option_name("split"), ")"));
  if (plan.split.empty()) plan.split = "train";
  std::vector<std::string> parts;
  for (const auto& [key, paths] : config.paths) {
    const bool is_wanted = plan.split == kAllSplits            ? !split_called(key).empty()
                           : config.paths.contains(plan.split) ? key == plan.split
                                                               : is_same_split(key, plan.split);
    if (is_wanted) parts.insert(parts.end(), paths.begin(), paths.end());
  }
  if (parts.empty() && !request.options.images.empty()) parts = {cat("images/", plan.split)};
  if (parts.empty())
    throw BadData(
        cat(file.string(), ": it has no split '", plan.split, "'; check ", option_name("split")));
  for (const std::string& part : parts) {
    const fs::path path = find_part(request, file, root == "." ? "" : root, part);
    std::vector<fs::path>& all = request.files.is_folder(path) ? plan.files : plan.lists;
    if (std::ranges::count(all, path) == 0) all.push_back(path);
  }
  if (!plan.files.empty() && !plan.lists.empty())
    throw BadData(file.string() + ": its split has both folders and lists; give it only one kind");
  plan.companions[kAnnotations] = {
      .folder = "labels", .match = FileRule::Match::Swap, .instead_of = "images"};
  if (plan.lists.empty()) return;
  std::vector<std::string> names = content_of_file(request, plan.lists[0]).lines;
  names.resize(std::min(names.size(), kSampleSize));
  plan.listed = find_named_images(request, plan, plan.lists[0], names, Search::ForImages).rule;
  if (plan.listed.folder == plan.lists[0].parent_path()) plan.listed.folder.clear();
}

void plan_file(const PackRequest& request, const Content& file, SourcePlan& plan) {
  FileIndex& files = request.files;
  const std::string& asked = request.options.format;
  if (!file.refusal.empty() && asked.empty() && request.options.columns.empty())
    throw BadData(cat(file.path.string(), ": ", file.refusal));
  plan.format = asked.empty() ? file.format : asked;
  if (plan.format.empty()) {
    throw BadData(cat(file.path.string(), ": it is binary, and of none of the formats ",
                      join(source_formats()), "; unpack it, or if it is UTF-16 text, give ",
                      option_with("encoding", "UTF-16LE")));
  }
  plan.files = {file.path};
  plan.text = file.text;
  const fs::path beside = file.path.parent_path();
  const fs::path images = whole_path(request.options.images);
  const bool is_called_after_a_split = !split_word_in(file.path.filename().native()).empty() ||
                                       !split_called(beside.filename().native()).empty();
  plan.split_by_folders =
      plan.split.empty() || plan.split == kAllSplits
          ? !is_called_after_a_split
          : !names_split((beside.filename() / file.path.filename()).native(), plan.split);
  const auto lines = sampled_lines(file);

  if (plan.format == "yolo") {
    plan.files.clear();
    plan.split_by_folders = false;
    plan_yolo_config(request, file.path, plan);
  } else if (plan.format == "list" && !lines.empty() && extension_of(lines[0].back()) == ".xml" &&
             asked.empty()) {
    plan.format = "voc";
    plan.lists = std::exchange(plan.files, {});
    plan.split_by_folders = false;
    plan.images.folder = images.empty() ? beside : images;
    if (!files.is_file(whole_path(beside / key_of(lines[0].back()))))
      plan.listed = {beside.parent_path()};
    if (images.empty() && !plan.listed.folder.empty()) plan.images = plan.listed;
  } else if (plan.format == "list" || plan.format == "lmdb") {
    plan.split_by_folders = plan.split_by_folders && plan.format == "list";
    plan_values(request, file, plan);
  } else if (plan.format == "voc" || plan.format == "labelme") {
    plan.images = images.empty() ? FileRule{.match = FileRule::Match::Beside} : FileRule{images};
  } else if (plan.format == "cvat") {
    plan.images.folder = !images.empty()                      ? images
                         : files.is_folder(beside / "images") ? beside / "images"
                                                              : beside;
  } else if (plan.format == "table" && plan.text.syntax.empty()) {
    throw BadData(file.path.string() +
                  ": no header was found; add a first row that names the columns");
  }
  plan_binary_file(request, plan);
  if (!plan.text.list.empty())
    request.warn(cat(file.path.string(), ": the records are those of its list '", plan.text.list,
                     "', and its other keys are not read"));
}

}  // namespace stoker
