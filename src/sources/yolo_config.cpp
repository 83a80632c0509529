#include "sources/yolo_config.h"

#include <algorithm>
#include <map>

#include "base/errors.h"
#include "base/wording.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"
#include "sources/yaml_text.h"

namespace stoker {
namespace {

constexpr std::size_t kMaxNames = 1 << 20;

bool is_config(const fs::path& path, const PackRequest& request) {
  const auto lines = request.about(path).head(SIZE_MAX);
  const auto has = [&](const char* key) {
    return std::ranges::any_of(lines, [&](auto& line) { return line.starts_with(key); });
  };
  return (has("names:") || has("nc:")) && (has("train:") || has("val:") || has("test:"));
}

/// The source itself, or the YAML file in it. Empty if there is none.
fs::path config_file(const PackRequest& request) {
  if (!fs::is_directory(request.path)) return request.path;
  for (const std::string& name : list_folder(request.path).files) {
    if ((name.ends_with(".yaml") || name.ends_with(".yml")) &&
        is_config(request.path / name, request))
      return request.path / name;
  }
  return {};
}

fs::path names_file(const fs::path& folder) {
  for (const char* name : {"classes.txt", "obj.names", "_darknet.labels", "labels/classes.txt"}) {
    if (fs::exists(folder / name)) return folder / name;
  }
  return {};
}

/// Whether the first text files beside the images hold a class and fractions on each line.
bool has_labels_beside(const PackRequest& request, const fs::path& folder) {
  constexpr int kProbedFiles = 20;
  const auto is_fraction = [](std::string_view word) {
    const double number = parse_number(word).value_or(-1);
    return number >= 0 && number <= 1.01;
  };
  int probed = 0;
  for (const std::string& name : list_folder(folder).files) {
    if (!name.ends_with(".txt") || !has_image(folder, name.substr(0, name.size() - 4))) continue;
    if (!names_file(folder).empty()) return true;
    for (const std::string& line : request.about(folder / name).head(1)) {
      const auto values = words(line);
      return values.size() >= 5 && parse_whole_number(values[0]) &&
             std::all_of(values.begin() + 1, values.begin() + 5, is_fraction);
    }
    if (++probed == kProbedFiles) break;
  }
  return false;
}

/// The source itself, or Darknet's .data file in it. Empty if there is none.
fs::path darknet_file(const PackRequest& request) {
  std::vector<fs::path> files{request.path};
  if (fs::is_directory(request.path)) {
    for (const std::string& name : list_folder(request.path).files)
      files.push_back(request.path / name);
  }
  for (const fs::path& file : files) {
    if (file.extension() != ".data") continue;
    const auto lines = request.about(file).head(SIZE_MAX);
    if (std::ranges::any_of(lines, [](auto& line) { return line.starts_with("classes"); }))
      return file;
  }
  return {};
}

/// For a folder without a YAML file. Empty if it has no labels where YOLO keeps them.
fs::path bare_images(const PackRequest& request) {
  const fs::path part = request.path / request.options.split;
  for (const fs::path& root : {request.path, part}) {
    const fs::path split = root == request.path ? request.options.split : "";
    if (!fs::is_directory(root / "images" / split) || !fs::is_directory(root / "labels" / split))
      continue;
    std::deque<std::string> labels;
    find_files(
        root / "labels" / split, [](std::string_view name) { return name.ends_with(".txt"); },
        labels);
    if (!labels.empty()) return root / "images" / split;
  }
  return fs::is_directory(part) && has_labels_beside(request, part) ? part : fs::path();
}

std::vector<std::string> read_names_file(const fs::path& path, const TextEncoding& encoding) {
  const std::string text = to_utf8(read_text(path, encoding));
  std::vector<std::string> names;
  for (const std::string_view name : words(text, "\n")) names.emplace_back(trim(name));
  return names;
}

/// Its lines are "KEY = VALUE". Its paths start where Darknet was run, which is seldom here.
YoloConfig read_darknet_file(const fs::path& path, const PackRequest& request) {
  std::map<std::string, fs::path> given;
  for (const std::string& line : request.about(path).head(SIZE_MAX)) {
    const std::size_t equals = line.find('=');
    if (equals != line.npos)
      given[std::string(trim(line.substr(0, equals)))] = key_of(trim(line.substr(equals + 1)));
  }
  const auto file_for = [&](const std::string& key) {
    const auto entry =
        std::ranges::find_if(given, [&](auto& one) { return names_split(one.first, key); });
    if (entry == given.end())
      throw DataError(cat(path.string(), ": it has no line for '", key, "'; add one, or check ",
                          option_name("split")));
    const fs::path whole = path.parent_path() / entry->second;
    return fs::exists(whole) ? whole : path.parent_path() / whole.filename();
  };
  const std::string& split = request.options.split;
  YoloConfig config;
  config.parts = {file_for(split.empty() ? "train" : split)};
  config.names = read_names_file(file_for("names"), request.encoding);
  config.files = {path, file_for("names")};
  return config;
}

std::vector<std::string> read_names(const YAML::Node& node) {
  std::vector<std::string> names;
  if (!node) return names;
  if (node.IsSequence()) return node.as<std::vector<std::string>>();
  for (const auto& [index, name] : node.as<std::map<std::size_t, std::string>>()) {
    if (index > kMaxNames)
      throw DataError(cat("class number ", index, " is too large; number the classes from 0"));
    while (names.size() < index) names.push_back(std::to_string(names.size()));
    names.push_back(name);
  }
  return names;
}

/// The paths in these files are often those of another machine, or of Roboflow's extra "../".
fs::path resolve(const fs::path& beside, const std::string& root, const std::string& given) {
  const std::string name = key_of(given);
  const std::string inner = name.substr(name.starts_with("../") ? 3 : 0);
  for (const fs::path& path : {beside / key_of(root) / name, beside / inner, beside / name,
                               beside / fs::path(key_of(root)).filename() / name}) {
    if (fs::exists(path)) return path;
  }
  throw DataError(cat("'", given, "' is not in ", (beside / root).string(),
                      "; correct it, or give the folder with ", option_name("images")));
}

/// The folder that was given for the images may be a new root, or any folder on the way down to the
/// split's own. Empty if the part is not in it.
fs::path part_within(const fs::path& images, const std::string& given) {
  for (std::string end = key_of(given);; end.erase(0, end.find('/') + 1)) {
    const bool leads_out = end.starts_with("../") || end.starts_with('/');
    if (!leads_out && !end.empty() && fs::exists(images / end)) return images / end;
    if (end.find('/') == end.npos) return {};
  }
}

YoloConfig parse_config(const fs::path& path, const YAML::Node& root, const PackRequest& request) {
  YoloConfig config;
  config.names = read_names(root["names"]);
  if (const YAML::Node shape = root["kpt_shape"]) {
    config.keypoints = shape[0].as<std::size_t>();
    config.keypoint_numbers = shape[1].as<std::size_t>();
    if (config.keypoints == 0 || config.keypoints > 10000 || config.keypoint_numbers < 2 ||
        config.keypoint_numbers > 3) {
      throw DataError("kpt_shape must be a count of points, then 2 or 3");
    }
    config.keypoint_flip = root["flip_idx"].as<std::vector<int>>(std::vector<int>());
  }

  const std::string asked = request.options.split.empty() ? "train" : request.options.split;
  std::string split = asked;
  for (const std::string_view name : spellings_of(asked)) {
    if (!root[split] && root[std::string(name)]) split = name;
  }
  const YAML::Node given = root[split];
  const fs::path& images = request.options.images;
  if (!given || given.IsNull()) {
    if (!images.empty()) return config;
    throw DataError(cat("it has no split '", split, "'; check ", option_name("split")));
  }
  for (const std::string& part : given.IsSequence() ? given.as<std::vector<std::string>>()
                                                    : std::vector{given.as<std::string>()}) {
    if (images.empty()) {
      config.parts.push_back(resolve(path.parent_path(), root["path"].as<std::string>(""), part));
    } else if (const fs::path found = part_within(images, part); !found.empty()) {
      config.parts.push_back(found);
    }
  }
  return config;
}

/// For a folder of images that no YAML file says more about.
fs::path split_within_images(const PackRequest& request) {
  const fs::path& images = request.options.images;
  const std::string& split = request.options.split;
  if (split.empty()) return images;
  for (const std::string_view name : spellings_of(split)) {
    if (fs::path found = part_within(images, cat("images/", name)); !found.empty()) return found;
  }
  if (!names_split(images.string(), split)) {
    request.warn(cat(images.string(), ": it has no folder for the split '", split,
                     "', so all its images are packed; check ", option_name("images"), " and ",
                     option_name("split")));
  }
  return images;
}

}  // namespace

bool is_yolo(const PackRequest& request) {
  if (!darknet_file(request).empty()) return true;
  if (!fs::is_directory(request.path))
    return request.path.extension() == ".yaml" || is_config(request.path, request);
  return !config_file(request).empty() || !bare_images(request).empty();
}

YoloConfig read_yolo_config(const PackRequest& request) {
  const fs::path darknet = darknet_file(request);
  const fs::path path = config_file(request);
  if (!darknet.empty() && (path.empty() || path == darknet))
    return read_darknet_file(darknet, request);
  YoloConfig config;
  if (!path.empty()) {
    const std::string text = to_utf8(read_text(path, request.encoding));
    read_yaml(path, text,
              [&](const YAML::Node& root) { config = parse_config(path, root, request); });
    config.files = {path};
  } else {
    const fs::path bare = bare_images(request);
    if (request.options.images.empty())
      config.parts = {bare.empty() ? request.path / request.options.split : bare};
    for (const fs::path& folder : {request.path / request.options.split, request.path}) {
      if (config.names.empty() && !names_file(folder).empty())
        config.names =
            read_names_file(config.files.emplace_back(names_file(folder)), request.encoding);
    }
  }
  if (config.parts.empty() && !request.options.images.empty()) {
    config.parts = {split_within_images(request)};
  }
  return config;
}

}  // namespace stoker
