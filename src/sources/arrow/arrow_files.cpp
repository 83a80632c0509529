#include "sources/arrow/arrow_files.h"

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/text.h"
#include "sources/image_files.h"
#include "untyped/object.h"

namespace stoker {
namespace {

bool has_table_extension(std::string_view name) {
  constexpr std::array kExtensions{".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather"};
  const std::string extension = lower(name.substr(std::min(name.rfind('.'), name.size())));
  // What Dataset.map() leaves beside a table is no part of it.
  return !name.starts_with("cache-") &&
         std::ranges::find(kExtensions, extension) != kExtensions.end();
}

bool starts_with_bytes(const fs::path& file, std::string_view magic) {
  const Bytes head = read_head(file, 8);
  return text_of(head).starts_with(magic);
}

/// What a file's name says, as "train-00002-of-00009-1f3a.parquet" does.
struct ShardName {
  std::string table;
  std::size_t number = 0;
  /// This is 0 if the name does not say.
  std::size_t count = 0;
};

ShardName parse_shard_name(const fs::path& file) {
  static const std::regex numbered(R"((?:(.*)[-_])?(\d{1,9})-of-(\d{1,9})(-\w+)?)");
  const std::string stem = file.stem().string();
  std::smatch parts;
  if (!std::regex_match(stem, parts, numbered)) return {stem};
  return {parts[1], std::stoul(parts[2]), std::stoul(parts[3])};
}

/// The name that all files of one table share: "data/train", or for loosely named ones the folder.
std::string table_of(const fs::path& relative) {
  const ShardName name = parse_shard_name(relative);
  const bool is_plain = name.table.empty() || name.table == "data";
  const std::string own(name.count > 0 && !is_plain ? name.table : split_named_in(name.table));
  const fs::path folder = relative.parent_path();
  if (own.empty()) return folder.empty() ? "." : folder.string();
  return (folder / own).string();
}

/// What a glance at a folder finds. It stops early in a large tree of images.
struct Glance {
  fs::path table;
  bool is_surely_a_table = false;
  int folders_of_images = 0;

  void look(const fs::path& folder, int depth) {
    constexpr int kMostDepth = 3;
    constexpr int kMostFoldersOfImages = 8;
    const Listing listing = list_folder(folder);
    for (const std::string& name : listing.files) {
      if (!has_table_extension(name) || name == "metadata.parquet") continue;
      table = folder / name;
      is_surely_a_table =
          parse_shard_name(name).count > 0 || fs::exists(folder / "dataset_info.json");
      if (is_surely_a_table) return;
    }
    const bool has_images = std::ranges::any_of(listing.files, has_image_extension);
    folders_of_images += has_images ? 1 : 0;
    for (const std::string& name : listing.folders) {
      if (is_surely_a_table || depth == kMostDepth || folders_of_images >= kMostFoldersOfImages)
        return;
      look(folder / name, depth + 1);
    }
  }
};

/// The files that save_to_disk() has listed in state.json.
std::vector<fs::path> files_listed_in(const fs::path& list) {
  Arena arena;
  const Object& state =
      at_place([&] { return list.string(); },
               [&]() -> const Object& { return parse_json(text_of(read_file(list)), arena); });
  if (!state["_indices_data_files"].items.empty()) {
    throw DataError(list.string() +
                    ": it picks its rows through another file; load it with the datasets library, "
                    "and give that to stoker.pack()");
  }
  std::vector<fs::path> files;
  for (const Object* entry : state["_data_files"].items)
    files.push_back(list.parent_path() / fs::path((*entry)["filename"].to_text()).filename());
  return files;
}

void check_that_none_is_missing(const PackRequest& request, const std::vector<fs::path>& files) {
  std::map<std::size_t, std::set<std::size_t>> numbers_by_count;
  for (const fs::path& file : files) {
    const ShardName name = parse_shard_name(file);
    if (name.count == 0) continue;
    if (numbers_by_count[name.count].insert(name.number).second && numbers_by_count.size() == 1)
      continue;
    throw DataError(file.string() +
                    ": its numbering clashes with that of the files before it, as if two versions "
                    "of the table were here; remove one");
  }
  for (const auto& [count, numbers] : numbers_by_count) {
    if (numbers.size() >= count) continue;
    request.fail_or_warn(cat(files[0].parent_path().string(), ": ", count - numbers.size(),
                             " of the ", count, " files of the table are missing; fetch them"));
  }
}

/// Hive's layout keeps a column only in the names of its folders, as in "label=cat".
void refuse_partitions(const std::string& place, const std::deque<std::string>& files) {
  for (const std::string& file : files) {
    for (const fs::path& part : fs::path(file).parent_path()) {
      const std::string& folder = part.native();
      const std::size_t equals = folder.find('=');
      if (equals == folder.npos || is_split_name(folder.substr(equals + 1))) continue;
      throw DataError(cat(place, ": its column '", folder.substr(0, equals),
                          "' stands only in the names of its folders; read it with "
                          "pyarrow.parquet.read_table(), and give that to stoker.pack()"));
    }
  }
}

using Tables = std::map<std::string, std::vector<fs::path>>;

/// The names of the tables that belong to the split. A whole name counts before a word in one.
std::vector<std::string> tables_in_split(const Tables& tables, const std::string& split) {
  std::vector<std::string> exact;
  std::vector<std::string> loose;
  for (const auto& [name, files] : tables) {
    const auto is_a_part = [&, parts = words(name, "/")](std::string_view spelling) {
      return std::ranges::count(parts, spelling) > 0;
    };
    if (name == split || std::ranges::any_of(spellings_of(split), is_a_part)) exact.push_back(name);
    if (names_split(name, split)) loose.push_back(name);
  }
  return exact.empty() ? loose : exact;
}

}  // namespace

fs::path any_arrow_file(const fs::path& source) {
  if (fs::is_regular_file(source)) {
    const bool is_one = has_table_extension(source.filename().string()) ||
                        starts_with_bytes(source, "PAR1\x15") ||
                        starts_with_bytes(source, "ARROW1");
    return is_one ? source : fs::path();
  }
  if (!fs::is_directory(source)) return {};
  Glance glance;
  glance.look(source, 0);
  return glance.is_surely_a_table || glance.folders_of_images == 0 ? glance.table : fs::path();
}

bool is_parquet_file(const fs::path& file) {
  return lower(file.extension().string()).starts_with(".p") || starts_with_bytes(file, "PAR1");
}

ArrowFiles choose_arrow_files(const PackRequest& request) {
  const std::string& split = request.options.split;
  const std::string place = request.path.string();
  if (!fs::is_directory(request.path)) {
    if (names_split((request.path.parent_path().filename() / request.path.filename()).string(),
                    split))
      return {{request.path}, {}, {}};
    throw UsageError(cat(place, ": it is a single table, and its name does not say '", split,
                         "'; give its folder, or leave ", option_name("split"), " out"));
  }
  std::deque<std::string> names;
  find_files(request.path, has_table_extension, names);
  refuse_partitions(place, names);
  Tables tables;
  for (const std::string& name : names) tables[table_of(name)].push_back(request.path / name);
  std::vector<std::string> all;
  for (const auto& table : tables) all.push_back(table.first);
  if (all.empty()) throw DataError(place + ": it holds no Parquet or Arrow files; check the path");

  const std::vector<std::string> fitting = tables_in_split(tables, split);
  if (fitting.size() != 1) {
    throw UsageError(cat(place, ": it holds the tables ", join(fitting.empty() ? all : fitting),
                         fitting.empty() ? cat(", and no split '", split, "'") : "",
                         "; choose one with ", option_name("split"),
                         ", by its whole name if need be"));
  }
  ArrowFiles found{tables[fitting[0]], {}, {}};
  const fs::path list = found.chosen[0].parent_path() / "state.json";
  if (auto listed = fs::exists(list) ? files_listed_in(list) : std::vector<fs::path>();
      !listed.empty()) {
    found.chosen = std::move(listed);
    found.lists = {list, request.path / "dataset_dict.json"};
  }
  check_that_none_is_missing(request, found.chosen);
  for (const auto& [name, files] : tables) {
    if (name != fitting[0] && fs::path(name).parent_path() == fs::path(fitting[0]).parent_path())
      found.other_splits.insert(found.other_splits.end(), files.begin(), files.end());
  }
  return found;
}

}  // namespace stoker
