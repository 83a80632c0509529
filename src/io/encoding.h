#pragma once

// Where bytes become text. All conversion and all checking is iconv's.

#include <iconv.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace stoker {

/// Converts from one encoding to another. One thread at a time may use it.
class Converter {
 public:
  /// Throws UsageError if the system does not know one of the two.
  Converter(const std::string& from, const std::string& to);

  /// Appends to `out` as much of `bytes` as is whole and valid, and leaves the rest in `bytes`.
  void convert(std::string_view& bytes, std::string& out);
  /// Appends what it holds back at the end of the text, as some encodings make it do.
  void finish(std::string& out);

 private:
  struct Close {
    void operator()(iconv_t handle) const { iconv_close(handle); }
  };
  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> handle_;
};

/// The length of the text's longest start that is whole and valid UTF-8.
std::size_t utf8_length(std::string_view text);
inline bool is_utf8(std::string_view text) { return utf8_length(text) == text.size(); }

/// The text itself if it is UTF-8, and else what it says in Windows-1252.
std::string to_utf8(std::string_view text);

/// What is known of the encoding of a source's text.
struct TextEncoding {
  /// A name that iconv knows. If it is empty, text is left as it is, for to_utf8() to read.
  std::string name{};
  /// Called with the place of text that is not UTF-8 although `name` is empty.
  std::function<void(const std::string& place)> on_not_utf8{};

  /// Converts bytes that are not a file of their own. Throws DataError if they are not valid.
  std::string read(std::string_view bytes, const std::string& place) const;
  /// The bytes that this text has in the encoding. Empty if it has none, or `name` is empty.
  std::string write(std::string_view text) const;
};

/// Why bytes could not be converted, with the remedy.
std::string not_valid_in(const std::string& encoding);

}  // namespace stoker
