#pragma once

#include <iconv.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "io/file.h"

namespace stoker {

/// Streams the lines of a text file as UTF-8. It takes UTF-8, UTF-16 and UTF-32 with or without a
/// BOM, and LF, CRLF or CR line ends. Bytes in any other encoding pass through as they are.
class LineReader {
 public:
  static constexpr std::size_t kMaxLineBytes = std::size_t{64} << 20;

  explicit LineReader(const fs::path& path);

  /// False at the end. The line lasts until the next call.
  bool next(std::string_view& line);
  /// In place of next(): the text in pieces of any length.
  bool next_piece(std::string_view& piece);
  /// Of the line last read, from 1.
  std::size_t number() const { return number_; }
  /// "train.txt:12", for the line last read.
  std::string place() const;

 private:
  /// Appends more text; false if there is none.
  bool fill();

  struct CloseIconv {
    void operator()(iconv_t converter) const { iconv_close(converter); }
  };

  fs::path path_;
  File file_;
  std::unique_ptr<std::remove_pointer_t<iconv_t>, CloseIconv> converter_;
  std::uint64_t offset_ = 0;
  std::string text_;
  std::size_t start_ = 0;
  std::size_t number_ = 0;
  bool after_cr_ = false;
};

/// A whole text file as LineReader reads it, with LF line ends.
std::string read_text(const fs::path& path);

}  // namespace stoker
