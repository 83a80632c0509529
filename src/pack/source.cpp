#include "pack/source.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/text.h"
#include "pack/sources/formats.h"

namespace stoker {
namespace {

/// In the order of detection: the most particular first.
constexpr std::array kFormats{&kFolderFormat, &kListFormat};

const SourceFormat& find_format(const Request& request) {
  const std::string& wanted = request.options.format;
  for (const SourceFormat* format : kFormats) {
    if (wanted.empty() ? format->detect(request) : format->name == lower(wanted)) return *format;
  }
  if (!wanted.empty()) {
    throw UsageError(
        cat("'", wanted, "' is not a source format; the formats are ", join(source_formats())));
  }
  throw DataError(cat(request.path.string(),
                      ": it is not a folder of images or an annotation file of a "
                      "known format; the formats are ",
                      join(source_formats())));
}

}  // namespace

void Request::warn(const std::string& message) const { stoker::warn(options.on_warning, message); }

std::vector<std::string> source_formats() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const SourceFormat* format : kFormats) names.emplace_back(format->name);
  return names;
}

const SourceFormat& choose_format(const Request& request) {
  std::error_code error;
  if (!fs::exists(fs::status(request.path, error))) {
    throw DataError(
        cat(request.path.string(), ": cannot open it (", error.message(), "); check the path"));
  }
  const SourceFormat& format = find_format(request);
  const auto refuse = [&](bool given, std::string_view option) {
    if (given && format.takes.find(option) == std::string_view::npos) {
      throw UsageError(cat(request.path.string(), ": --", option, " does not apply to a ",
                           format.name,
                           " source; leave it out, or name another format with --format"));
    }
  };
  refuse(!request.options.images.empty(), "images");
  refuse(!request.options.split.empty(), "split");
  refuse(!request.options.columns.empty(), "columns");
  return format;
}

std::string key_of(std::string_view path) {
  std::string key(path);
  std::ranges::replace(key, '\\', '/');
  while (key.starts_with("./")) key.erase(0, key.find_first_not_of('/', 1));
  return key;
}

fs::path locate_image(const fs::path& folder, std::string_view name) {
  fs::path usual = folder / key_of(name);
  // A list in a legacy encoding usually names files whose own names are in UTF-8.
  std::error_code unreadable;
  if (is_utf8(name) || fs::exists(usual, unreadable)) return usual;
  return folder / key_of(to_utf8(name));
}

}  // namespace stoker
