#include "dataset/part_paths.h"

#include <fnmatch.h>
#include <glob.h>

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/wording.h"
#include "dataset/manifest.h"
#include "dataset/records.h"
#include "storage/detachable.h"
#include "storage/file.h"
#include "storage/url.h"
#include "text/line_reader.h"
#include "text/splits.h"
#include "text/text.h"

namespace stoker {
namespace {

using Paths = std::vector<fs::path>;

constexpr const char* kWildcards = "*?[";
constexpr const char* kNoMatch = "no file matches it; check the pattern";

/// In a store's listing, a folder's name ends with a slash.
std::string without_slash(const std::string& name) { return name.substr(0, name.find('/')); }

bool is_name_of_part(const std::string& name) {
  return without_slash(name).ends_with(".lmdb") && !name.starts_with('.');
}
bool is_unfinished(const std::string& name) { return name.find(".partial") != std::string::npos; }

[[noreturn]] void fail_without_parts() {
  throw BadData("it is a folder with no .lmdb file, not a dataset; pack it with " + packer_name() +
                " first");
}

/// Joining the files of such a folder would put the records for validation into training.
void require_one_split(const std::string& folder, const std::vector<std::string>& names) {
  const auto first =
      std::ranges::find_if(names, [](const auto& name) { return !splits_named_in(name).empty(); });
  if (first == names.end()) return;
  const auto of_first = splits_named_in(*first);
  for (const std::string& name : std::ranges::subrange(first, names.end())) {
    const auto splits = splits_named_in(name);
    if (splits.empty() || splits == of_first) continue;
    throw UsageError(cat(folder, ": it holds several splits, such as ", without_slash(*first),
                         " and ", without_slash(name),
                         "; open one by its path or by a pattern, or list the paths to join them"));
  }
}

std::vector<std::string> names_in_list(LineReader lines) {
  std::vector<std::string> names;
  for (std::string_view line; lines.next(line);) {
    if (!trim(line).empty() && !line.starts_with('#')) names.emplace_back(trim(line));
  }
  if (names.empty()) throw BadData("it names no part; write a path per line");
  return names;
}

Paths local_matches(const std::string& pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  std::erase_if(paths, [](const fs::path& path) { return is_unfinished(path.filename()); });
  if (paths.empty()) throw BadData(kNoMatch);
  std::ranges::sort(paths);
  return paths;
}

/// Leaves the names of parts, in their order.
void keep_parts(const std::string& folder, std::vector<std::string>& names) {
  std::erase_if(names, std::not_fn(is_name_of_part));
  std::ranges::sort(names, {}, without_slash);
  require_one_split(folder, names);
}

std::vector<std::string> names_in_local_folder(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder, error))
    names.push_back(entry.path().filename().string() + (entry.is_directory(unreadable) ? "/" : ""));
  if (error)
    throw BadData(
        cat("cannot list it (", error.message(), "); check the path and its permissions"));
  keep_parts(folder, names);
  return names;
}

Paths paths_in(const fs::path& folder, const std::vector<std::string>& names) {
  if (names.empty()) fail_without_parts();
  Paths paths;
  for (const std::string& name : names) paths.push_back(path_in(folder, name));
  return paths;
}

Paths parts_in_local_folder(const fs::path& folder) {
  if (std::error_code unreadable; fs::exists(folder / kManifestName, unreadable))
    return {folder / kManifestName};
  return paths_in(folder, names_in_local_folder(folder));
}

Paths parts_in_local_list(const fs::path& list) {
  Paths paths;
  for (const std::string& name : names_in_list(lines_of(list))) {
    paths.push_back(is_url(name) ? fs::path(name) : list.parent_path() / name);
    if (std::error_code unreadable; !is_url(name) && !fs::exists(paths.back(), unreadable)) {
      throw BadData(cat("it names the part '", name,
                        "', which does not exist; if it is a list of images, pack it with ",
                        packer_name(), " first"));
    }
  }
  return paths;
}

/// The parts of each entry in turn.
template <class List>
Paths parts_of_each(const std::vector<std::string_view>& entries, const List& list) {
  Paths paths;
  for (const std::string_view entry : entries) {
    if (entry.empty()) continue;
    const Paths inner = list(entry);
    if (inner.empty()) paths.emplace_back(entry);
    paths.insert(paths.end(), inner.begin(), inner.end());
  }
  return paths;
}

Paths local_parts(const fs::path& path) {
  std::error_code unreadable;  // opening the file reports it
  if (fs::is_directory(path, unreadable))
    return fs::exists(path / "data.mdb", unreadable) ? Paths() : parts_in_local_folder(path);
  if (fs::exists(path, unreadable))
    return lower(path.extension().native()) == ".txt" ? parts_in_local_list(path) : Paths();
  if (path.native().find(',') != std::string::npos)
    return parts_of_each(split(path.native(), ','), local_parts);
  if (path.native().find_first_of(kWildcards) != std::string::npos) return local_matches(path);
  const std::vector<std::string> names = numbered_names(path);
  return {names.begin(), names.end()};
}

/// A list on a server may not name another, which would be sent the first one's token.
Paths parts_in_remote_list(const Url& url, const StorageOptions& options) {
  Paths paths;
  for (const std::string& name :
       names_in_list(LineReader(options.name, open_in_storage(url.text(), options)))) {
    if (is_url(name) ? Url(name).origin() != url.origin() : name.starts_with('/')) {
      throw BadData(cat("it names the part '", shown(name),
                        "', which lies elsewhere; if you trust it, open a local copy of the list"));
    }
    paths.emplace_back(is_url(name) ? name : url.sibling(name).text());
  }
  return paths;
}

/// Those of the files in `folder` whose names match the pattern.
std::vector<std::string> remote_matches(const Url& folder, const std::string& pattern,
                                        const StorageOptions& options) {
  const auto list = back_end_of(folder.text()).list;
  if (list == nullptr) {
    throw BadData(
        "a web server's folders cannot be listed; give the folder a manifest, or name a file, a "
        ".txt list of files, or a numbered pattern such as part-{000..127}.lmdb");
  }
  auto names = list(folder.text(), pattern.substr(0, pattern.find_first_of(kWildcards)), options);
  std::erase_if(names, [&](const std::string& name) {
    return ::fnmatch(pattern.c_str(), without_slash(name).c_str(), FNM_PERIOD) != 0;
  });
  std::ranges::sort(names, {}, without_slash);
  return names;
}

Paths parts_in_remote_folder(const Url& folder, const StorageOptions& options) {
  if (const fs::path manifest = path_in(folder.text(), kManifestName);
      has_manifest(manifest, options))
    return {manifest};
  std::vector<std::string> names = remote_matches(folder, "*", options);
  if (names.empty()) throw MissingFile("there is no such folder; check the URL");
  if (std::ranges::count(names, "data.mdb") > 0) return paths_in(folder.text(), {"data.mdb"});
  keep_parts(shown(folder.text()), names);
  return paths_in(folder.text(), names);
}

Paths remote_parts(Url url, const StorageOptions& options) {
  const bool has_folders = back_end_of(url.text()).list != nullptr;
  Paths paths;
  for (std::string& path : numbered_names(url.path)) {
    url.path = std::move(path);
    paths.emplace_back(url.text());
  }
  if (!paths.empty()) return paths;
  const std::string name = url.path.substr(url.path.rfind('/') + 1);
  if (name.empty()) return parts_in_remote_folder(url.sibling(""), options);
  if (name.find_first_of(kWildcards) != std::string::npos) {
    std::vector<std::string> names = remote_matches(url.sibling(""), name, options);
    std::erase_if(names, is_unfinished);
    if (names.empty()) throw BadData(kNoMatch);
    return paths_in(url.sibling("").text(), names);
  }
  if (lower(name).ends_with(".txt")) return parts_in_remote_list(url, options);
  if (!has_folders || name.ends_with(".lmdb") || name.ends_with(".mdb") || name == kManifestName)
    return {};
  try {
    open_in_storage(url.text(), options);
    return {};
  } catch (const MissingFile&) {
    url.path += '/';
    return parts_in_remote_folder(url, options);
  }
}

Paths parts_of_entry(const fs::path& path, const StorageOptions& options) {
  if (is_url(path)) return remote_parts(Url(path.native()), options);
  // Even a look at a folder can hang on a failing mount.
  return get_detachable(options, [path](const Attempt& /*any*/) { return local_parts(path); });
}

}  // namespace

std::optional<std::vector<std::string>> names_of_parts(const fs::path& folder,
                                                       const StorageOptions& options) {
  if (!is_url(folder)) {
    return get_detachable(
        options, [folder](const Attempt& /*any*/) { return names_in_local_folder(folder); });
  }
  if (back_end_of(folder).list == nullptr) return std::nullopt;
  std::vector<std::string> names = remote_matches(Url(path_in(folder, "").native()), "*", options);
  keep_parts(shown(folder), names);
  return names;
}

fs::path path_in(const fs::path& folder, const std::string& name) {
  if (!is_url(folder)) return folder / without_slash(name);
  Url url(folder.native());
  if (!url.path.ends_with('/')) url.path += '/';
  return url.sibling(name.ends_with('/') ? name + "data.mdb" : name).text();
}

bool is_manifest(const fs::path& path) {
  return (is_url(path) ? fs::path(Url(path.native()).path) : path).filename() == kManifestName;
}

bool has_manifest(const fs::path& manifest, const StorageOptions& options) {
  if (std::error_code unreadable; !is_url(manifest)) return fs::exists(manifest, unreadable);
  try {
    return open_in_storage(manifest, options) != nullptr;
  } catch (const MissingFile&) {
    return false;
  }
}

fs::path folder_of_manifest(const fs::path& manifest) {
  if (is_url(manifest)) return Url(manifest.native()).sibling("").text();
  return manifest.has_parent_path() ? manifest.parent_path() : ".";
}

void require_one_web_server(const std::vector<fs::path>& paths) {
  std::set<std::string> servers;
  for (const fs::path& path : paths) {
    for (const std::string_view entry : entries_of_list(path.native())) {
      const bool is_local_list = !is_url(entry) && lower(entry).ends_with(".txt");
      const auto listed = [&] { return local_parts(entry); };
      for (const fs::path& part :
           is_local_list ? with_error_prefix([&] { return std::string(entry); }, listed)
                         : Paths{entry}) {
        if (is_web_url(part)) servers.insert(Url(part.native()).origin());
      }
    }
  }
  if (servers.size() < 2) return;
  throw UsageError(cat(shown(paths[0]), ": the bearer token would go to several servers (",
                       join(servers),
                       "); open each server's files by themselves, and join the datasets"));
}

std::vector<fs::path> list_parts(const fs::path& path, const StorageOptions& options) {
  if (!options.bearer_token.empty()) require_one_web_server({path});
  const std::vector<std::string_view> entries = entries_of_list(path.native());
  if (entries.size() == 1 || std::ranges::none_of(entries, is_url))
    return parts_of_entry(path, options);
  return parts_of_each(entries, [&](const fs::path& one) { return parts_of_entry(one, options); });
}

}  // namespace stoker
