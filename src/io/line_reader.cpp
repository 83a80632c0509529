#include "io/line_reader.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

/// The wide encoding that the file is in, or null.
const char* wide_encoding(std::string_view head) {
  if (head.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (head.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (head.starts_with("\xFE\xFF")) return "UTF-16BE";
  // Without a BOM, ASCII characters give UTF-16 away: every other byte is zero.
  std::size_t zeros[2] = {0, 0};
  for (std::size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0' ? 1 : 0;
  if (std::max(zeros[0], zeros[1]) * 8 <= head.size()) return nullptr;
  if (zeros[1] > 4 * zeros[0]) return "UTF-16LE";
  return zeros[0] > 4 * zeros[1] ? "UTF-16BE" : nullptr;
}

}  // namespace

LineReader::LineReader(const fs::path& path)
    : path_(path), file_(at_place([&] { return path.string(); }, [&] { return File(path); })) {
  Bytes head(std::min<std::uint64_t>(file_.size(), 1024));
  at_place([&] { return path.string(); }, [&] { file_.read(0, head); });
  if (const char* encoding = wide_encoding(text_of(head))) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1) {
      throw DataError(
          cat(path.string(), ": this system cannot read ", encoding, "; save the file as UTF-8"));
    }
    converter_.reset(converter);
  }
}

bool LineReader::fill() {
  if (offset_ == file_.size()) return false;
  text_.erase(0, std::exchange(start_, 0));
  Bytes raw(std::min<std::uint64_t>(file_.size() - offset_, 1 << 16));
  file_.read(offset_, raw);
  if (!converter_) {
    text_ += text_of(raw);
    offset_ += raw.size();
    return true;
  }
  std::string converted(raw.size() * 2, '\0');
  char* in = reinterpret_cast<char*>(raw.data());
  char* out = converted.data();
  std::size_t in_left = raw.size();
  std::size_t out_left = converted.size();
  // A character that the chunk's end cuts is left over, and read again with the next chunk.
  iconv(converter_.get(), &in, &in_left, &out, &out_left);
  if (in_left == raw.size()) throw DataError("the text is not valid Unicode; save it as UTF-8");
  text_.append(converted.data(), out);
  offset_ += raw.size() - in_left;
  return true;
}

bool LineReader::next(std::string_view& line) {
  ++number_;
  const auto more = [&] { return at_place([&] { return place(); }, [&] { return fill(); }); };
  if (start_ == text_.size() && !more()) return false;
  if (std::exchange(after_cr_, false) && text_[start_] == '\n') ++start_;

  std::size_t length = 0;
  for (;;) {
    while (start_ + length < text_.size() && text_[start_ + length] != '\n' &&
           text_[start_ + length] != '\r') {
      ++length;
    }
    if (length > kMaxLineBytes) {
      throw DataError(place() + ": the line is longer than 64 MiB; check that this is a text file");
    }
    if (start_ + length < text_.size() || !more()) break;
  }
  const bool ended = start_ + length < text_.size();
  if (!ended && length == 0) return false;
  line = std::string_view(text_).substr(start_, length);
  after_cr_ = ended && text_[start_ + length] == '\r';
  start_ += length + (ended ? 1 : 0);

  // Files joined with `cat` have a BOM on later lines too; DOS tools end a file with Ctrl-Z.
  while (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (!ended && line.ends_with('\x1A')) line.remove_suffix(1);
  if (line.find('\0') != std::string_view::npos) {
    throw DataError(place() + ": the line holds a NUL byte; check that this is a text file");
  }
  return true;
}

bool LineReader::next_piece(std::string_view& piece) {
  if (!at_place([&] { return path_.string(); }, [&] { return fill(); })) return false;
  piece = text_;
  start_ = text_.size();
  return true;
}

std::string LineReader::place() const { return cat(path_.string(), ":", number_); }

std::string read_text(const fs::path& path) {
  LineReader reader(path);
  std::string text;
  for (std::string_view line; reader.next(line);) text.append(line).push_back('\n');
  return text;
}

}  // namespace stoker
