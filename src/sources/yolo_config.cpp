#include "sources/yolo_config.h"

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/image_files.h"
#include "sources/image_locator.h"

namespace stoker {
namespace {

constexpr std::size_t kMaxNames = 1 << 20;
constexpr std::size_t kMaxYamlBytes = 16 << 20;
constexpr int kMaxYamlDepth = 32;

/// Takes the node's size, with its aliases written out, from `room`.
void check_expansion(const YAML::Node& node, int depth, std::size_t& room) {
  const std::size_t bytes = 8 + (node.IsScalar() ? node.Scalar().size() : 0);
  if (bytes > room || depth > kMaxYamlDepth) {
    throw DataError(
        "with its aliases written out, it is past the limit of 16 MiB or of 32 levels; simplify "
        "it");
  }
  room -= bytes;
  for (const auto& child : node) {
    if (node.IsMap()) check_expansion(child.first, depth + 1, room);
    check_expansion(node.IsMap() ? child.second : static_cast<const YAML::Node&>(child), depth + 1,
                    room);
  }
}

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
  if (names_file(part).empty()) return {};
  const auto files = list_folder(part).files;
  const auto labelled = [&](const std::string& name) {
    return name.ends_with(".txt") && has_image(part, name.substr(0, name.size() - 4));
  };
  return std::ranges::any_of(files, labelled) ? part : fs::path();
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

YoloConfig parse_config(const fs::path& path, const std::string& text, const PackRequest& request) {
  if (text.size() > kMaxYamlBytes)
    throw DataError("it is past the limit of 16 MiB for YAML; check that it is the right file");
  const YAML::Node root = YAML::Load(text);
  std::size_t room = kMaxYamlBytes;
  check_expansion(root, 0, room);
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
  if (!request.options.images.empty()) return config;

  std::string split = request.options.split.empty() ? "train" : request.options.split;
  if (split == "valid" && !root[split]) split = "val";
  const YAML::Node given = root[split];
  if (!given || given.IsNull())
    throw DataError(cat("it has no split '", split, "'; check ", option_name("split")));
  for (const std::string& part : given.IsSequence() ? given.as<std::vector<std::string>>()
                                                    : std::vector{given.as<std::string>()}) {
    config.parts.push_back(resolve(path.parent_path(), root["path"].as<std::string>(""), part));
  }
  return config;
}

}  // namespace

bool is_yolo(const PackRequest& request) {
  if (!fs::is_directory(request.path))
    return request.path.extension() == ".yaml" || is_config(request.path, request);
  return !config_file(request).empty() || !bare_images(request).empty();
}

YoloConfig read_yolo_config(const PackRequest& request) {
  YoloConfig config;
  if (const fs::path path = config_file(request); !path.empty()) {
    const std::string text = to_utf8(read_text(path, request.encoding));
    try {
      config = at_place([&] { return path.string(); },
                        [&] { return parse_config(path, text, request); });
    } catch (const YAML::DeepRecursion&) {
      throw DataError(path.string() + ": it is nested past the limit of 32 levels; simplify it");
    } catch (const YAML::Exception& error) {
      throw DataError(
          cat(path.string(), ":", error.mark.line + 1, ": ", error.msg, "; correct the YAML"));
    }
  } else {
    config.parts = {bare_images(request).empty() ? request.path / request.options.split
                                                 : bare_images(request)};
    for (const fs::path& folder : {request.path / request.options.split, request.path}) {
      if (!config.names.empty() || names_file(folder).empty()) continue;
      const std::string text = to_utf8(read_text(names_file(folder), request.encoding));
      for (const std::string_view name : words(text, "\n")) config.names.emplace_back(trim(name));
    }
  }
  if (!request.options.images.empty()) config.parts = {request.options.images};
  return config;
}

}  // namespace stoker
