#include "sources/image_locator.h"

#include <algorithm>

#include "base/errors.h"
#include "codec/image_format.h"
#include "io/encoding.h"
#include "io/text.h"
#include "io/unicode.h"

namespace stoker {
namespace {

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

std::vector<fs::path> files_for(const fs::path& folder, std::string_view name,
                                const TextEncoding& encoding) {
  // A list in a legacy encoding usually names files whose own names are in UTF-8.
  if (!is_utf8(name) && is_file(folder / key_of(name))) return {folder / key_of(name)};
  const fs::path given = folder / key_of(to_utf8(name));
  if (is_file(given)) return {given};
  // An archive that was made beside the list may have given its files names in the same encoding.
  if (const std::string raw = encoding.write(key_of(name)); !raw.empty() && is_file(folder / raw))
    return {folder / raw};
  for (const std::string& form : {composed(name), decomposed(name)}) {
    if (form != name && is_file(folder / key_of(form))) return {folder / key_of(form)};
  }
  std::vector<fs::path> found;
  if (has_image_extension(name)) return found;
  // Each costs a look at the disk for every record, so only the usual ones are tried.
  for (const char* extension : {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif",
                                ".ppm", ".pgm", ".JPG", ".JPEG", ".PNG", ".BMP", ".TIF"}) {
    const fs::path path = given.string() + extension;
    // A file system that ignores case shows one file under two names.
    const auto same = [&](const fs::path& other) { return fs::equivalent(other, path); };
    if (is_file(path) && std::ranges::none_of(found, same)) found.push_back(path);
  }
  return found;
}

}  // namespace

std::string key_of(std::string_view path) {
  std::string key(path);
  std::ranges::replace(key, '\\', '/');
  while (key.starts_with("./")) key.erase(0, key.find_first_not_of('/', 1));
  return key;
}

fs::path locate_image(const fs::path& folder, std::string_view name, const TextEncoding& encoding) {
  const std::vector<fs::path> found = files_for(folder, name, encoding);
  if (found.size() > 1) {
    throw DataError(cat("both ", found[0].string(), " and ", found[1].string(),
                        " could be meant; give the extension or remove one"));
  }
  return found.empty() ? folder / key_of(to_utf8(name)) : found[0];
}

bool has_image(const fs::path& folder, std::string_view name, const TextEncoding& encoding) {
  return !files_for(folder, name, encoding).empty();
}

fs::path choose_image_folder(const PackRequest& request, const std::vector<fs::path>& usual,
                             const std::vector<std::string>& names) {
  if (!request.options.images.empty()) return request.options.images;
  for (const std::string& name : names) {
    for (const fs::path& folder : usual) {
      if (has_image(folder, name, request.encoding)) return folder;
    }
  }
  return usual.at(0);
}

ImageFinder::ImageFinder(const PackRequest& request, const std::vector<fs::path>& usual,
                         const std::vector<std::string>& names)
    : folder_(choose_image_folder(request, usual, names)), encoding_(request.encoding) {
  if (std::ranges::any_of(names, [&](auto& name) { return has_image(folder_, name, encoding_); }))
    return;
  for (const std::string& name : names) {
    for (const fs::path& folder : request.options.images.empty() ? usual : std::vector{folder_}) {
      const std::string end = end_within(folder, name);
      if (end.empty()) continue;
      folder_ = folder;
      has_stale_folders_ = true;
      request.warn(cat(request.path.string(),
                       ": its paths start with folders that are not there, so ", to_utf8(name),
                       " is read from ", (folder / end).string(), ", and the others likewise"));
      return;
    }
  }
}

std::string ImageFinder::end_within(const fs::path& folder, const std::string& name) const {
  std::string end = key_of(name);
  while (!has_image(folder, end, encoding_)) {
    if (end.find('/') == end.npos) return "";
    end.erase(0, end.find('/') + 1);
  }
  return end;
}

fs::path ImageFinder::locate(const std::string& name) {
  const std::string end = has_stale_folders_ ? end_within(folder_, name) : "";
  if (end.empty()) return locate_image(folder_, name, encoding_);
  if (const std::string& first = given_.try_emplace(end, name).first->second; first != name) {
    throw DataError(cat("both it and ", to_utf8(first), " would be read from ",
                        (folder_ / end).string(), "; correct the paths"));
  }
  return locate_image(folder_, end, encoding_);
}

}  // namespace stoker
