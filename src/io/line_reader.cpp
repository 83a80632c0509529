#include "io/line_reader.h"

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/errors.h"
#include "stoker/detail/text.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
/// Each byte order mark and its encoding. UTF-32's come first, since one starts as UTF-16's does.
constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks{{
    {"\xFF\xFE\0\0"sv, "UTF-32LE"},
    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},
    {kUtf8Mark, ""},
}};
/// No character of any encoding is longer.
constexpr std::size_t kLongestCharacter = 8;

/// Without a mark, ASCII characters give UTF-16 away: every other byte is zero. Empty if not.
const char* unmarked_utf16(std::string_view head) {
  std::size_t zeros[2] = {0, 0};
  for (std::size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0' ? 1 : 0;
  if (std::max(zeros[0], zeros[1]) * 8 <= head.size()) return "";
  if (zeros[1] > 4 * zeros[0]) return "UTF-16LE";
  return zeros[0] > 4 * zeros[1] ? "UTF-16BE" : "";
}

}  // namespace

LineReader::LineReader(const fs::path& path, TextEncoding encoding)
    : LineReader(
          path,
          at_place([&] { return path.string(); }, [&] { return std::make_unique<File>(path); }),
          std::move(encoding)) {}

LineReader::LineReader(fs::path name, std::unique_ptr<RandomAccessFile> file, TextEncoding encoding)
    : path_(std::move(name)), file_(std::move(file)), encoding_(std::move(encoding)) {
  Bytes head(std::min<std::uint64_t>(file_->size(), 1024));
  at_place([&] { return path_.string(); }, [&] { file_->read(0, head); });
  const auto* marked = std::ranges::find_if(
      kMarks, [&](const auto& mark) { return text_of(head).starts_with(mark.first); });
  if (marked != kMarks.end()) {
    offset_ = marked->first.size();
    encoding_.name = marked->second;
  } else if (encoding_.name.empty()) {
    encoding_.name = unmarked_utf16(text_of(head));
  }
  if (!encoding_.name.empty()) converter_.emplace(encoding_.name, "UTF-8");
}

bool LineReader::fill() {
  if (offset_ == file_->size()) return false;
  dropped_lines_ += std::ranges::count(std::string_view(text_).substr(0, start_), '\n');
  text_.erase(0, std::exchange(start_, 0));
  Bytes chunk(std::min<std::uint64_t>(file_->size() - offset_, 1 << 16));
  at_place([&] { return place_of_end(); }, [&] { file_->read(offset_, chunk); });
  std::string_view raw = text_of(chunk);
  if (converter_) {
    append_converted(*converter_, raw);
  } else {
    append_unchanged(raw);
  }
  offset_ += chunk.size() - raw.size();  // the rest is read again with the next chunk
  return true;
}

void LineReader::append_converted(Converter& converter, std::string_view& raw) {
  const std::size_t size = raw.size();
  converter.convert(raw, text_);
  if (raw.size() == size) throw DataError(cat(place_of_end(), ": ", not_valid_in(encoding_.name)));
  if (raw.empty() && offset_ + size == file_->size()) converter.finish(text_);
}

void LineReader::append_unchanged(std::string_view& raw) {
  const std::size_t valid = encoding_.on_not_utf8 ? utf8_length(raw) : raw.size();
  text_ += raw.substr(0, valid);
  raw.remove_prefix(valid);
  const bool may_be_cut = valid > 0 && raw.size() < kLongestCharacter;
  if (raw.empty() || may_be_cut) return;
  std::exchange(encoding_.on_not_utf8, nullptr)(place_of_end());
  text_ += std::exchange(raw, {});
}

std::string LineReader::place_of_end() const {
  return cat(path_.string(), ":", dropped_lines_ + std::ranges::count(text_, '\n') + 1);
}

bool LineReader::next(std::string_view& line) {
  ++number_;
  if (start_ == text_.size() && !fill()) return false;
  if (std::exchange(after_cr_, false) && start_ < text_.size() && text_[start_] == '\n') ++start_;

  std::size_t length = 0;
  for (;;) {
    while (start_ + length < text_.size() && text_[start_ + length] != '\n' &&
           text_[start_ + length] != '\r') {
      ++length;
    }
    if (length > kMaxLineBytes) {
      throw DataError(place() + ": the line is longer than 64 MiB; check that this is a text file");
    }
    if (start_ + length < text_.size() || !fill()) break;
  }
  const bool ended = start_ + length < text_.size();
  if (!ended && length == 0) return false;
  line = std::string_view(text_).substr(start_, length);
  after_cr_ = ended && text_[start_ + length] == '\r';
  start_ += length + (ended ? 1 : 0);

  // Files joined with `cat` have a BOM on later lines too; DOS tools end a file with Ctrl-Z.
  while (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());
  if (!ended && line.ends_with('\x1A')) line.remove_suffix(1);
  if (line.find('\0') != std::string_view::npos) {
    throw DataError(place() + ": the line holds a NUL byte; check that this is a text file");
  }
  return true;
}

bool LineReader::next_piece(std::string_view& piece) {
  if (!fill()) return false;
  piece = text_;
  start_ = text_.size();
  return true;
}

std::string LineReader::place() const { return cat(path_.string(), ":", number_); }

std::string read_text(const fs::path& path, const TextEncoding& encoding) {
  LineReader reader(path, encoding);
  std::string text;
  for (std::string_view line; reader.next(line);) text.append(line).push_back('\n');
  return text;
}

std::string detail::read_text(const fs::path& path) { return stoker::read_text(path); }

}  // namespace stoker
