#include "sources/files/file_index.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/file_in_memory.h"
#include "codec/image_format.h"
#include "sources/files/layer_files.h"
#include "stoker/random.h"
#include "store/lmdb_tree.h"
#include "store/record_format.h"
#include "text/text.h"
#include "text/unicode.h"

namespace stoker {
namespace {

/// The folder and the name of a path.
std::pair<std::string, std::string_view> divided(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == path.npos) return {"", path};
  return {std::string(path.substr(0, std::max<std::size_t>(slash, 1))), path.substr(slash + 1)};
}

std::string joined(const fs::path& folder, std::string_view name) {
  const std::string path = name.starts_with('/') || folder.empty()
                               ? std::string(name)
                               : folder.native() + "/" + std::string(name);
  const bool is_plain = path.find("/.") == path.npos && path.find("//") == path.npos;
  return is_plain && path.starts_with('/') ? path : whole_path(path).native();
}

std::string_view first_word(std::string_view name) { return name.substr(0, name.find('.')); }

}  // namespace

bool is_hidden(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

std::string key_of(std::string_view path) {
  std::string key(path);
  std::ranges::replace(key, '\\', '/');
  while (key.starts_with("./")) key.erase(0, key.find_first_not_of('/', 1));
  return key;
}

fs::path whole_path(const fs::path& path) {
  if (path.empty()) return path;
  // After a link, ".." leads above its target and not back to the link's own folder.
  fs::path whole;
  std::error_code absent;
  for (const fs::path& part : fs::absolute(path)) {
    if (part == ".." && fs::is_symlink(whole, absent)) whole = fs::weakly_canonical(whole, absent);
    if (part == "..") whole = whole.parent_path();
    if (part != ".." && part != "." && !part.empty()) whole /= part;
  }
  return whole;
}

std::string_view without_extension(std::string_view name) {
  const std::size_t dot = name.find_last_of("./");
  return dot != name.npos && name[dot] == '.' ? name.substr(0, dot) : name;
}

std::string extension_of(std::string_view name) {
  return lower(name.substr(without_extension(name).size()));
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  const std::string_view start = folder == "/" ? "" : std::string_view(folder.native());
  return path.native().starts_with(start) &&
         (path.native().size() == start.size() || path.native()[start.size()] == '/');
}

std::string path_within(const fs::path& path, const fs::path& folder) {
  const std::size_t start = folder.native().size() + (folder.native().ends_with('/') ? 0 : 1);
  return path.native().substr(std::min(start, path.native().size()));
}

bool is_a_picture(const Listing::Entry& file) {
  return file.is_image || has_layer_extension(file.name);
}

void FileIndex::set_encoding(const std::string& encoding) {
  if (!encoding.empty()) const Converter known(encoding, "UTF-8");
  encoding_ = encoding;
}

void FileIndex::mount(const fs::path& path, const WarningHandler& on_warning) {
  const auto known = folders_.find(path.native());
  if (known != folders_.end() && known->second.identity.second == 0) return;
  std::vector<Listing::Entry> tars;
  const bool is_a_dataset = is_lmdb_file(path) || is_lmdb_file(path / "data.mdb");
  if (!is_a_dataset && is_folder(path)) tars = list(path).files;
  mounts_stamp_ = Random{mounts_stamp_, stamp(path)}.bits();
  folders_[path.native()] = {{path}};
  std::string folder;
  const auto add = [&](const std::string& name, const Member& member) {
    add_member(path, folder + name, member);
  };
  if (is_a_dataset) list_dataset(path, on_warning, add);
  if (!is_a_dataset && tars.empty()) list_archive(path, scratch_, add);
  for (const Listing::Entry& tar : tars) {
    folder = cat(without_extension(tar.name), "/");
    mounts_stamp_ = Random{mounts_stamp_, stamp(path / tar.name)}.bits();
    if (tar.name.ends_with(".tar")) list_archive(path / tar.name, scratch_, add);
  }
  for (auto& [name, listing] : folders_) {
    if (lies_within(listing.path, path)) finish_listing(listing);
  }
}

void FileIndex::add_member(const fs::path& root, const std::string& name, const Member& member) {
  const std::string key = key_of(name);
  std::vector<std::string_view> parts = words(key, "/");
  std::erase_if(parts, [](std::string_view part) { return part == "." || part == ".."; });
  std::string path = root.native();
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Folder& parent = folders_.at(path);
    path.append("/").append(parts[i]);
    if (i + 1 == parts.size()) {
      if (members_.insert_or_assign(path, member).second && !is_hidden(parts[i]))
        parent.files.push_back({std::string(parts[i])});
    } else if (const auto [child, is_new] = folders_.try_emplace(path); is_new) {
      child->second.path = path;
      (is_hidden(parts[i]) ? parent.hidden_folders : parent.folders).emplace_back(parts[i]);
    }
  }
}

bool FileIndex::is_file(const fs::path& path) const {
  std::error_code unreadable;
  return is_mounted(path) ||
         (!folders_.contains(path.native()) && fs::is_regular_file(path, unreadable));
}

bool FileIndex::is_folder(const fs::path& path) const {
  std::error_code unreadable;
  return folders_.contains(path.native()) || fs::is_directory(path, unreadable);
}

bool FileIndex::holds_an_image(const fs::path& file) const {
  // Copies and unfinished downloads of images, and data, which need not be opened.
  const std::string extension = extension_of(file.native());
  if (extension.ends_with('~') ||
      is_among(extension, ".bak .orig .tmp .part .crdownload .txt .xml .json .csv .npy .mat .tar"))
    return false;
  ImageFormat format = ImageFormat::Unknown;
  try {
    if (is_file(file)) format = identify(read(file, kMagicBytes));
  } catch (const DataError&) {
    return false;  // the summary counts it as unread
  }
  // Raw camera files start as TIFF does, and short magic numbers occur by chance.
  return format == ImageFormat::Jpeg || format == ImageFormat::Png || format == ImageFormat::Gif ||
         format == ImageFormat::WebP || (extension.empty() && format != ImageFormat::Unknown);
}

void FileIndex::finish_listing(Folder& folder) const {
  std::ranges::sort(folder.files, {}, &Listing::Entry::name);
  std::ranges::sort(folder.folders);
  std::ranges::sort(folder.hidden_folders);
  for (Listing::Entry& file : folder.files)
    file.is_image = has_image_extension(file.name) || holds_an_image(folder.path / file.name);
  folder.images = std::ranges::count_if(folder.files, is_an_image);
}

void FileIndex::list_on_disk(Folder& folder) const {
  struct stat status{};
  const std::unique_ptr<DIR, int (*)(DIR*)> open(::opendir(folder.path.c_str()), ::closedir);
  bool is_sound = open && ::stat(folder.path.c_str(), &status) == 0;
  while (is_sound) {
    errno = 0;
    const dirent* entry = ::readdir(open.get());
    is_sound = errno == 0;
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    // A broken link is listed as a file, so that reading it reports it.
    if (entry->d_type != DT_REG && is_folder(folder.path / name)) {
      (is_hidden(name) ? folder.hidden_folders : folder.folders).push_back(name);
    } else if (!is_hidden(name)) {
      folder.files.push_back({name});
    }
  }
  if (!is_sound) {
    throw BadData(cat(folder.path.string(), ": cannot list it (", system_message(errno),
                      "); check the path and its permissions"));
  }
  folder.identity = {status.st_dev, status.st_ino};
  folder.files.shrink_to_fit();
  finish_listing(folder);
}

FileIndex::Folder& FileIndex::folder_at(const fs::path& path) {
  if (const auto known = folders_.find(path.native()); known != folders_.end())
    return known->second;
  Folder folder{{path}};
  list_on_disk(folder);
  return folders_[path.native()] = std::move(folder);
}

const Listing& FileIndex::list(const fs::path& folder) { return folder_at(folder); }

std::vector<const Listing*> FileIndex::folders_below(const fs::path& root,
                                                     const std::vector<fs::path>& left_out) {
  const std::set<fs::path> excluded(left_out.begin(), left_out.end());
  std::vector<const Listing*> found;
  std::vector<const Folder*> above;
  const std::function<void(const fs::path&)> walk = [&](const fs::path& path) {
    if (excluded.contains(path)) return;
    const Folder& folder = folder_at(path);
    if (folder.identity.second != 0 &&
        std::ranges::count(above, folder.identity, &Folder::identity) > 0)
      throw BadData(path.string() + ": this link leads back to a folder above it; remove it");
    found.push_back(&folder);
    above.push_back(&folder);
    for (const std::string& name : folder.folders) walk(path / name);
    above.pop_back();
  };
  walk(root);
  std::ranges::sort(found, {}, [&](const Listing* folder) {
    const std::string_view path = folder->path.native();
    return std::pair(path.substr(0, path.find('/', root.native().size() + 1)), path);
  });
  return found;
}

void FileIndex::add_files_of_stem(const std::string& stem, WantedFile wanted,
                                  std::vector<fs::path>& found) {
  const auto [place, name] = divided(stem);
  const auto known = folders_.find(place);
  if (known == folders_.end() && !is_folder(place)) return;
  const Listing& folder = known != folders_.end() ? known->second : list(place);
  const std::string start = std::string(name) + ".";
  for (auto file = std::ranges::lower_bound(folder.files, start, {}, &Listing::Entry::name);
       file != folder.files.end() && file->name.starts_with(start); ++file) {
    if (file->name.find('.', start.size()) == start.npos && wanted(*file))
      found.emplace_back(stem + file->name.substr(name.size()));
  }
}

std::vector<std::string> FileIndex::places(const FileRule& rule, std::string_view name,
                                           const fs::path& from) {
  using Match = FileRule::Match;
  const std::string_view bare = divided(name).second;
  std::vector<std::string> found;
  if (rule.match == Match::Path || rule.match == Match::Tail) {
    found = {joined(rule.folder, name)};
    for (std::size_t at = 0; rule.match == Match::Tail && (at = name.find('/', at) + 1) > 0;)
      found.push_back(joined(rule.folder, name.substr(at)));
  } else if (rule.match == Match::Name) {
    const auto [homes, is_new] = homes_.try_emplace(rule.folder);
    for (const Listing* folder :
         is_new ? folders_below(rule.folder) : std::vector<const Listing*>()) {
      for (const Listing::Entry& file : folder->files)
        homes->second.emplace(first_word(file.name), folder);
    }
    std::set<std::string> all;
    for (auto [home, end] = homes->second.equal_range(first_word(bare)); home != end; ++home)
      all.insert(joined(home->second->path, bare));
    found.assign(all.begin(), all.end());
  } else {
    std::string folder = divided(from.native()).first + "/";
    const std::size_t at = folder.rfind("/" + rule.instead_of + "/");
    if (rule.match == Match::Swap && at != folder.npos)
      folder.replace(at + 1, rule.instead_of.size(), rule.folder.native());
    found = {joined("", folder + std::string(bare))};
  }
  // A name's accents may be encoded in two ways, and an archive may keep a legacy encoding.
  for (std::size_t i = 0, count = found.size(); i < count; ++i) {
    if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) break;
    const std::size_t own =
        lies_within(found[i], rule.folder) ? rule.folder.native().size() : found[i].rfind('/');
    const std::string rest = found[i].substr(own);
    for (const std::string& form : {composed(rest), decomposed(rest),
                                    encoding_.empty() ? "" : encode_text(rest, encoding_)}) {
      if (!form.empty() && form != rest) found.push_back(found[i].substr(0, own) + form);
    }
  }
  return found;
}

fs::path FileIndex::locate(const FileRule& rule, std::string_view name, WantedFile wanted) {
  const std::string key = key_of(name);
  std::vector<fs::path> found;
  for (const std::string& place : places(rule, key, {})) {
    fs::path path = place;
    if (is_file(path)) {
      found.push_back(std::move(path));
    } else if (!has_image_extension(place)) {
      add_files_of_stem(place, wanted, found);
    }
    if (!found.empty() && rule.match != FileRule::Match::Name) break;
  }
  if (found.size() > 1) {
    throw BadData(cat("both ", found[0].string(), " and ", found[1].string(),
                      " could be meant; give the whole path or remove one"));
  }
  return found.empty() ? fs::path(joined(rule.folder, key)) : std::move(found[0]);
}

std::vector<fs::path> FileIndex::companions(const FileRule& rule, std::string_view key,
                                            const fs::path& path, WantedFile wanted) {
  // A key may lack the extension that its file has, and the companion may keep it, as "1.jpg.txt".
  const bool has_extension = has_layer_extension(key) ||
                             (!path.empty() && extension_of(key) == extension_of(path.native()));
  const std::string_view whole = has_extension ? without_extension(key) : key;
  std::string_view stem = divided(whole).second;
  const std::string folders(whole.substr(0, whole.size() - stem.size()));
  if (stem.starts_with(rule.cut_start)) stem.remove_prefix(rule.cut_start.size());
  if (stem.ends_with(rule.cut_ending)) stem.remove_suffix(rule.cut_ending.size());

  std::vector<fs::path> found;
  const auto look_for = [&](const std::string& name) {
    const std::size_t before = found.size();
    for (const std::string& place : places(rule, name, path)) {
      add_files_of_stem(place, wanted, found);
      std::erase_if(found, [&](const fs::path& file) {
        return file.native() == path.native() || !lower(file.native()).ends_with(rule.extension);
      });
      if (found.size() > before && rule.match != FileRule::Match::Name) break;
    }
  };
  for (const std::string& ending :
       rule.endings.empty() ? std::vector{std::string()} : rule.endings) {
    look_for(std::string(folders).append(rule.start).append(stem).append(ending));
    if (ending.empty() && !found.empty()) break;
  }
  if (found.empty() && has_extension) look_for(std::string(key));
  return found;
}

Bytes FileIndex::read(const fs::path& path, std::uint64_t limit) const {
  if (const auto member = members_.find(path.native()); member != members_.end()) {
    Bytes bytes = (*member->second.read)(member->second);
    bytes.resize(std::min<std::uint64_t>(bytes.size(), limit));
    return bytes;
  }
  watch(path);
  const File file(path);
  if (std::min(file.size(), limit) > kMaxRecordBytes)
    throw BadData("it is past the limit of 2 GiB; shrink or tile it");
  Bytes bytes(std::min(file.size(), limit));
  file.read(0, bytes, {});
  return bytes;
}

std::uint64_t FileIndex::stamp(const fs::path& path) const {
  if (const auto member = members_.find(path.native()); member != members_.end())
    return Random{mounts_stamp_, member->second.offset, member->second.size}.bits();
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return 0;
  return Random{static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim),
                nanoseconds(status.st_ctim), status.st_ino}
      .bits();
}

LineReader FileIndex::lines(const fs::path& path, const std::string& encoding) const {
  watch(path);
  if (!is_mounted(path)) return lines_of(path, encoding);
  Bytes bytes = with_error_prefix([&] { return path.string(); }, [&] { return read(path); });
  return {path, std::make_unique<FileInMemory>(std::move(bytes)), encoding};
}

void FileIndex::watch_for_changes_after(const fs::path& written) {
  struct stat status{};
  watched_time_ = ::stat(written.c_str(), &status) == 0 ? nanoseconds(status.st_mtim) : 0;
}

void FileIndex::watch(const fs::path& path) const {
  // The time of a change of status counts, since a copy may bring an older time of writing.
  struct stat status{};
  if (watched_time_ && ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
      nanoseconds(status.st_ctim) > *watched_time_)
    std::call_once(found_change_, [&] { changed_file_ = path; });
}

void FileIndex::mark_as_read(const fs::path& path) {
  const auto [place, name] = divided(path.native());
  const auto folder = folders_.find(place);
  if (folder == folders_.end()) return;
  auto& files = folder->second.files;
  const auto file = std::ranges::lower_bound(files, name, {}, &Listing::Entry::name);
  if (file != files.end() && file->name == name) file->was_read = true;
}

}  // namespace stoker
