#include "io/encoding.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/errors.h"
#include "base/wording.h"

namespace stoker {

Converter::Converter(const std::string& from, const std::string& to) {
  iconv_t handle = iconv_open(to.c_str(), from.c_str());
  // A slash would add one of iconv's options, such as that of dropping what is not valid.
  if (reinterpret_cast<std::intptr_t>(handle) != -1) handle_.reset(handle);
  if (!handle_ || from.find('/') != std::string::npos) {
    throw UsageError(cat("this system cannot convert text from '", from, "' to '", to,
                         "'; iconv --list names the encodings that it knows"));
  }
}

void Converter::convert(std::string_view& bytes, std::string& out) {
  char* in = const_cast<char*>(bytes.data());
  std::size_t in_left = bytes.size();
  for (bool is_full = true; is_full;) {
    std::array<char, 4096> piece;
    char* end = piece.data();
    std::size_t room = piece.size();
    is_full = iconv(handle_.get(), &in, &in_left, &end, &room) == SIZE_MAX && errno == E2BIG;
    out.append(piece.data(), end);
  }
  bytes.remove_prefix(bytes.size() - in_left);
}

void Converter::finish(std::string& out) {
  std::array<char, 64> piece{};
  char* end = piece.data();
  std::size_t room = piece.size();
  iconv(handle_.get(), nullptr, nullptr, &end, &room);
  out.append(piece.data(), end);
}

std::size_t utf8_length(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return text.size();
  thread_local Converter checker("UTF-8", "UTF-16LE");
  std::string_view rest = text;
  std::string unused;
  checker.convert(rest, unused);
  return text.size() - rest.size();
}

std::string to_utf8(std::string_view text) {
  if (is_utf8(text)) return std::string(text);
  thread_local Converter from_windows("WINDOWS-1252", "UTF-8");
  thread_local Converter from_latin("ISO-8859-1", "UTF-8");
  std::string out;
  from_windows.convert(text, out);
  // Windows-1252 leaves five bytes undefined, which Windows itself reads as in Latin-1.
  while (!text.empty()) {
    std::string_view undefined = text.substr(0, 1);
    from_latin.convert(undefined, out);
    text.remove_prefix(1);
    from_windows.convert(text, out);
  }
  return out;
}

std::string TextEncoding::read(std::string_view bytes, const std::string& place) const {
  if (name.empty()) {
    if (on_not_utf8 && !is_utf8(bytes)) on_not_utf8(place);
    return std::string(bytes);
  }
  std::string text;
  Converter converter(name, "UTF-8");
  converter.convert(bytes, text);
  if (!bytes.empty()) throw DataError(cat(place, ": ", not_valid_in(name)));
  converter.finish(text);
  return text;
}

std::string TextEncoding::write(std::string_view text) const {
  if (name.empty()) return {};
  std::string bytes;
  Converter converter("UTF-8", name);
  converter.convert(text, bytes);
  converter.finish(bytes);
  return text.empty() ? bytes : std::string();
}

std::string not_valid_in(const std::string& encoding) {
  return cat("the text is not valid ", encoding, "; save it as UTF-8, or name its encoding with ",
             option_name("encoding"));
}

}  // namespace stoker
