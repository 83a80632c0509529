#include "sources/source.h"

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/wording.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/formats.h"
#include "sources/other_formats.h"
#include "stoker/detail/given_rows.h"

namespace stoker {
namespace {

/// In the order of detection: the most particular first.
constexpr std::array kFormats{
    &kLmdbFormat,       &kExportFormat,  &kYoloFormat,    &kVocFormat,        &kCocoFormat,
    &kCvatFormat,       &kLabelMeFormat, &kArchiveFormat, &kWebDatasetFormat, &kWiderFormat,
    &kRetinaFaceFormat, &kTableFormat,   &kParquetFormat, &kArrowFormat,      &kMasksFormat,
    &kFolderFormat,     &kListFormat};

const SourceFormat& find_format(const PackRequest& request) {
  const std::string& wanted = request.options.format;
  if (request.rows != nullptr) {
    if (wanted.empty()) return request.rows->table.open_arrow ? kGivenArrowFormat : kPythonFormat;
    throw UsageError(cat(request.path.string(), ": ", option_name("format"),
                         " applies only to files; leave it out"));
  }
  const auto* found = std::ranges::find_if(kFormats, [&](const SourceFormat* format) {
    return wanted.empty() ? format->detect(request) : format->name == lower(wanted);
  });
  const SourceFormat* format = found == kFormats.end() ? nullptr : *found;
  // These would take nearly anything for their own.
  const bool is_vague = format == nullptr || format == &kFolderFormat || format == &kListFormat ||
                        format == &kTableFormat;
  if (is_vague && wanted.empty() && request.options.columns.empty()) refuse_other_formats(request);
  if (format != nullptr) return *format;
  if (!wanted.empty()) {
    throw UsageError(
        cat("'", wanted, "' is not a source format; the formats are ", join(source_formats())));
  }
  throw DataError(
      cat(request.path.string(),
          ": it is binary (it holds NUL bytes), and neither LMDB, tar nor zip; unpack it, "
          "or save it as text. The formats are ",
          join(source_formats())));
}

/// The first mebibyte of a file's text, or nothing if that is not valid in its encoding.
std::optional<std::string> start_of(const fs::path& path, const std::string& encoding) {
  constexpr std::size_t kEnough = 1 << 20;
  LineReader reader(path, {encoding});
  std::string text;
  try {
    std::string_view piece;
    while (text.size() < kEnough && reader.next_piece(piece)) text += piece;
  } catch (const ReadError&) {
    throw;
  } catch (const DataError&) {
    return std::nullopt;
  }
  return text;
}

}  // namespace

void PackRequest::warn(const std::string& message) const {
  stoker::warn(options.on_warning, message);
}

void PackRequest::fail_or_warn(const std::string& message) const {
  if (options.on_error == OnError::Fail)
    throw DataError(cat(message, " (", option_with("on-error", "skip"), " leaves it out)"));
  warn("skipped " + message);
}

std::vector<std::string> PackRequest::head(std::size_t count) const {
  std::vector<std::string> lines;
  if (!fs::is_regular_file(path)) return lines;
  std::optional<std::string> text = start_of(path, encoding.name);
  // With a wrong --encoding, the format is still found, and its reader names the line.
  if (!text && !encoding.name.empty()) text = start_of(path, "");
  if (!text || text->substr(0, 4096).find('\0') != std::string::npos) return lines;
  for (const std::string_view line : words(*text, "\r\n")) {
    if (lines.size() < count && !trim(line).empty()) lines.emplace_back(trim(line));
  }
  return lines;
}

std::vector<std::string> source_formats() {
  std::vector<std::string> names;
  names.reserve(kFormats.size());
  for (const SourceFormat* format : kFormats) names.emplace_back(format->name);
  return names;
}

void visit_quietly(const PackRequest& request,
                   const std::function<std::unique_ptr<Source>(const PackRequest&)>& open,
                   const std::function<void(const SourceItem&)>& visit) {
  PackOptions quiet = request.options;
  quiet.on_warning = [](const std::string& /*warning*/) {};
  const PackRequest again = request.with(quiet);
  const std::unique_ptr<Source> source = open(again);
  for (SourceItem item; source->next(item); item = {}) visit(item);
}

const SourceFormat& choose_format(const PackRequest& request) {
  std::error_code error;
  if (request.rows == nullptr && !fs::exists(fs::status(request.path, error)) &&
      !kWebDatasetFormat.detect(request)) {
    throw DataError(
        cat(request.path.string(), ": cannot open it (", error.message(), "); check the path"));
  }
  const SourceFormat& format = find_format(request);
  const auto refuse = [&](bool given, std::string_view option) {
    if (given && format.takes.find(option) == std::string_view::npos) {
      throw UsageError(cat(
          request.path.string(), ": ", option_name(option), " does not apply to ",
          format.name.starts_with('a') || format.name.starts_with('e') ? "an " : "a ", format.name,
          " source; leave it out",
          request.rows != nullptr ? "" : ", or name another format with " + option_name("format")));
    }
  };
  refuse(!request.options.images.empty(), "images");
  refuse(!request.options.masks.empty(), "masks");
  refuse(!request.options.map.empty(), "map");
  refuse(!request.options.box_format.empty(), "box-format");
  refuse(!request.options.decimal.empty(), "decimal");
  refuse(!request.options.encoding.empty(), "encoding");
  refuse(has_fixed_classes(request.options), "classes");
  refuse(!request.options.split.empty(), "split");
  refuse(!request.options.columns.empty(), "columns");
  refuse(request.options.gather, "gather");
  return format;
}

}  // namespace stoker
