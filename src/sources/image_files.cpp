#include "sources/image_files.h"

#include <algorithm>
#include <functional>
#include <map>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/text.h"

namespace stoker {
namespace {

using Wanted = std::function<bool(const fs::path& folder, const std::string& name)>;
using FilesByFolder = std::map<std::string, std::vector<std::string>>;

std::string child(const std::string& folder, const std::string& name) {
  return folder.empty() ? name : folder + "/" + name;
}

void walk(const fs::path& root, const std::string& relative, const Wanted& wanted,
          std::vector<fs::path>& above, FilesByFolder& files) {
  const fs::path folder = root / relative;
  Listing listing = list_folder(folder);
  const fs::path real = fs::canonical(folder);
  if (std::ranges::count(above, real) > 0) {
    throw DataError(folder.string() + ": this link leads back to a folder above it; remove it");
  }
  std::erase_if(listing.files, [&](const std::string& name) { return !wanted(folder, name); });
  files[relative] = std::move(listing.files);
  above.push_back(real);
  for (const std::string& name : listing.folders)
    walk(root, child(relative, name), wanted, above, files);
  above.pop_back();
}

void collect(const fs::path& root, const std::string& relative, const Wanted& wanted,
             std::deque<std::string>& found) {
  FilesByFolder files;
  std::vector<fs::path> above;
  walk(root, relative, wanted, above, files);
  for (auto& [folder, names] : files) {
    for (std::string& name : names) {
      found.push_back(child(folder, std::exchange(name, {})));
      found.back().shrink_to_fit();
    }
    names = {};
  }
}

}  // namespace

bool is_hidden(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

Listing list_folder(const fs::path& folder) {
  Listing listing;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
       !error && entry != end; entry.increment(error)) {
    std::string name = entry->path().filename().string();
    std::error_code broken_link;  // listed as a file, so that reading it reports it
    if (entry->is_directory(broken_link)) {
      (is_hidden(name) ? listing.hidden_folders : listing.folders).push_back(std::move(name));
    } else if (!is_hidden(name)) {
      listing.files.push_back(std::move(name));
    }
  }
  if (error) {
    throw DataError(cat(folder.string(), ": cannot list it (", error.message(),
                        "); check the path and its permissions"));
  }
  for (auto* names : {&listing.files, &listing.folders, &listing.hidden_folders}) {
    std::ranges::sort(*names);
  }
  return listing;
}

bool is_image_file(const fs::path& path) {
  if (has_image_extension(path.filename().string())) return true;
  const std::string extension = lower(path.extension().string());
  // Copies and unfinished downloads of images, and annotations, which need not be opened.
  for (const char* other :
       {".bak", ".orig", ".tmp", ".part", ".crdownload", ".txt", ".xml", ".json"}) {
    if (extension == other) return false;
  }
  std::error_code unreadable;
  if (extension.ends_with('~') || !fs::is_regular_file(path, unreadable)) return false;
  const Bytes head = read_head(path, kMagicBytes);
  const ImageFormat format = identify(head);
  // Raw camera files start as TIFF does, and short magic numbers occur by chance.
  return format == ImageFormat::Jpeg || format == ImageFormat::Png || format == ImageFormat::Gif ||
         format == ImageFormat::WebP || (extension.empty() && format != ImageFormat::Unknown);
}

void find_images(const fs::path& root, const std::string& relative, std::deque<std::string>& found,
                 std::deque<std::string>* others) {
  const auto is_image = [&](const fs::path& folder, const std::string& name) {
    if (has_image_extension(name) || is_image_file(folder / name)) return true;
    if (others != nullptr) others->push_back((folder / name).lexically_relative(root).string());
    return false;
  };
  collect(root, relative, is_image, found);
}

void find_files(const fs::path& root, bool (*wanted)(std::string_view name),
                std::deque<std::string>& found) {
  collect(
      root, "", [&](const fs::path& /*folder*/, const std::string& name) { return wanted(name); },
      found);
}

std::optional<std::string> doubt_about_classes(const std::vector<std::string>& folders) {
  if (std::ranges::all_of(folders, is_split_name)) {
    return cat("its folders (", join(folders),
               ") become classes; if they are splits, choose one with ", option_name("split"));
  }
  for (const std::string& name : folders) {
    if (std::ranges::count(words("images image imgs img jpegimages"), lower(name)) == 0) continue;
    return cat("the folder '", name,
               "' becomes a class; if it holds all the images, pack the file of "
               "their labels, or give the folder of their masks with ",
               option_name("masks"));
  }
  if (folders.size() > 1) return std::nullopt;
  return cat("all its images get the one class '", folders[0],
             "'; if the classes lie within that folder, pack it instead");
}

}  // namespace stoker
