#include "sources/xml_files.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "io/line_reader.h"
#include "io/text.h"

namespace stoker {
namespace {

/// The encoding that an XML file declares, in lower case. Empty if it declares none.
std::string declared_encoding(const fs::path& path) {
  const Bytes head = read_head(path, 256);
  const std::string_view start = trim(text_of(head));
  pugi::xml_document document;
  document.load_buffer(start.data(), std::min(start.find('>') + 1, start.size()),
                       pugi::parse_declaration | pugi::parse_fragment, pugi::encoding_utf8);
  return lower(document.first_child().attribute("encoding").value());
}

/// A declaration holds, but for one of Unicode, which many tools write whatever the bytes are.
std::string read_xml_text(const fs::path& path, const TextEncoding& usual) {
  const std::string declared = declared_encoding(path);
  if (declared.empty()) return to_utf8(read_text(path, usual));
  if (declared.starts_with("utf")) {
    const std::string text = read_text(path);
    return is_utf8(text) ? text : to_utf8(read_text(path, usual));
  }
  // Files that declare these often hold their larger successors, as browsers also assume.
  if (std::ranges::count(words("iso-8859-1 latin1 latin-1 ascii us-ascii windows-1252"), declared) >
      0)
    return to_utf8(read_text(path));
  try {
    return read_text(path, {declared == "gb2312" ? "GBK" : declared});
  } catch (const UsageError&) {
    return to_utf8(read_text(path, usual));  // no such encoding is known, so it declares nothing
  }
}

}  // namespace

XmlFile::XmlFile(fs::path path, const TextEncoding& usual)
    : path_(std::move(path)), text_(read_xml_text(path_, usual)) {
  const auto parsed =
      document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed) fail_at(parsed.offset, cat("the XML is malformed (", parsed.description(), ")"));
}

void XmlFile::fail(pugi::xml_node node, const std::string& cause) const {
  fail_at(node.offset_debug(), cause);
}

void XmlFile::fail_at(std::ptrdiff_t offset, const std::string& cause) const {
  const auto end = text_.begin() + std::clamp<std::ptrdiff_t>(offset, 0, std::ssize(text_));
  const auto line = 1 + std::count(text_.begin(), end, '\n');
  throw DataError(cat(path_.string(), ":", line, ": ", cause, "; correct it"));
}

}  // namespace stoker
