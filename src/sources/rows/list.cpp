// A line for each image: its path, with the values that the plan names before it and after it.

#include <climits>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "sources/files/layer_files.h"
#include "sources/rows/values.h"
#include "text/text.h"

namespace stoker {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view kSeparators = " \t,;";

std::string_view strip_separators(std::string_view text) {
  text = trim(text);
  const std::size_t first = text.find_first_not_of(kSeparators);
  if (first == std::string_view::npos) return {};
  return trim(text.substr(first, text.find_last_not_of(kSeparators) + 1 - first));
}

std::string_view unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && text.front() == '"' && text.back() == '"';
  return quoted ? text.substr(1, text.size() - 2) : text;
}

bool names_a_file(std::string_view word) {
  return has_layer_extension(word.substr(0, word.size() - (word.ends_with('"') ? 1 : 0)));
}

bool is_a_number(std::string_view word) { return parse_number(word).has_value(); }

/// A further path may hold spaces. While there are too many values, it takes in the word before it.
void join_paths(Words& values, std::size_t wanted) {
  for (std::size_t i = values.size(); i-- > 1 && values.size() > wanted;) {
    const std::string_view both(values[i - 1].data(), values[i].end());
    if (both.find_first_of("\t,;") != both.npos || !names_a_file(values[i]) ||
        names_a_file(values[i - 1]) || is_a_number(values[i - 1]))
      continue;
    values[i - 1] = both;
    values.erase(values.begin() + static_cast<std::ptrdiff_t>(i));
  }
}

/// `after` is all that follows the path.
Words values_in(std::string_view after, std::size_t wanted) {
  const std::string_view rest = strip_separators(after);
  Words values = words(rest, kSeparators);
  if (values.size() == wanted && std::ranges::all_of(values, is_a_number)) return values;
  join_paths(values, wanted);
  // Where tabs or semicolons separate the values, a comma among them may be a decimal one. It then
  // stays in its value, which is refused by name, rather than splitting it in two.
  const Words wide = words(rest, " \t;");
  const auto is_plain = [](auto word) { return word.find(',') == word.npos; };
  const auto is_a_pair = [](auto word) {
    return std::ranges::count(word, ',') <= 1 && !word.starts_with(',') && !word.ends_with(',');
  };
  if (wide.size() > 2 && values.size() != wanted && std::ranges::any_of(wide, is_plain) &&
      std::ranges::all_of(wide, is_a_pair))
    values = wide;
  // Where tabs alone give a value for each column, a text may hold the other separators.
  if (Words cells = split(trim(after), '\t'); after.starts_with('\t') && cells.size() == wanted)
    values = std::move(cells);
  for (std::string_view& value : values) value = unquote(trim(value));
  return values;
}

const Object& lone_label(std::string_view rest, Arena& arena) {
  if (rest.empty()) throw BadData("it has no label, as other lines do; add one");
  if (names_a_file(rest)) {
    throw BadData(cat("'", rest, "' is a file, not a class; if it is a mask, give ",
                      worded("--columns segmentation", R"(columns=["segmentation"])"),
                      ", or make a layer of it with ", worded("--layer NAME", "layers=[NAME]")));
  }
  if (std::ranges::count_if(words(rest, kSeparators), is_a_number) > 1) {
    throw BadData(cat("several values follow the path; name them in their order, as with ",
                      worded("--columns x1,y1,x2,y2,label, or --columns labels",
                             R"(columns=["x1", "y1", "x2", "y2", "label"], or ["labels"])"),
                      " if all are labels"));
  }
  const auto number = parse_whole_number(unquote(rest));
  if (!number && is_a_number(rest)) {
    throw BadData(cat("'", rest, "' is a fraction, not a label; to keep it, name it with ",
                      option_name("columns")));
  }
  return number ? arena.add_integer(*number) : arena.add_string(Object::Kind::Text, unquote(rest));
}

class ListLines {
 public:
  ListLines(FileIndex& files, const SourcePlan& plan) : files_(files), plan_(plan) {}

  bool is_passed_over(std::string_view line) const {
    return strip_separators(line).empty() ||
           (line.starts_with('#') && !exists(line.substr(0, end_of_path(line))));
  }

  Row parse(const RawRow& raw, Arena& arena) const {
    const TextFormat& format = plan_.text;
    std::string_view line = raw.text;
    std::vector<const Object*> values;
    for (;;) {
      line.remove_prefix(std::min(line.find_first_not_of(kSeparators), line.size()));
      if (values.size() == format.values_before_path) break;
      const std::string_view word = line.substr(0, line.find_first_of(kSeparators));
      values.push_back(&typed_value(word, arena));
      line.remove_prefix(word.size());
    }
    const std::size_t end = end_of_path(line);
    const std::string_view path = unquote(trim(line.substr(0, end)));
    // A title must not turn into a class.
    if (!has_image_extension(path) && !plan_.columns.empty() && !exists(path))
      throw BadData(cat("there is no image '", path, "'; correct the line"));
    std::string_view after = line.substr(end);
    // Flickr's lists number the captions of an image, as in "1.jpg#0".
    if (after.starts_with('#'))
      after.remove_prefix(std::min(after.find_first_of(kSeparators), after.size()));

    const std::size_t wanted =
        format.columns.size() - std::min(values.size(), format.columns.size());
    const std::string_view only = wanted == 1 ? std::string_view(format.columns.back()) : "";
    if (only == "label") {
      values.push_back(&lone_label(strip_separators(after), arena));
    } else if (only == "labels" || only == "caption") {
      values.push_back(&arena.add_string(Object::Kind::Text, unquote(strip_separators(after))));
    } else {
      for (const auto value : values_in(after, wanted))
        values.push_back(&typed_value(value, arena));
    }
    Row row{{"image", &arena.add_string(Object::Kind::Text, path)}};
    add_values(format, values, arena, row);
    return row;
  }

 private:
  bool exists(std::string_view name) const {
    return files_.is_file(files_.locate(plan_.images, unquote(trim(name))));
  }

  /// Paths may hold separators, so the path ends at an image extension, or else where a file
  /// exists.
  std::size_t end_of_path(std::string_view text) const {
    if (const std::size_t close = text.find('"', 1); text.starts_with('"') && close != text.npos)
      return close + 1;
    std::vector<std::size_t> ends;
    std::vector<std::size_t> extensions;
    for (std::size_t end = 1; end <= std::min<std::size_t>(text.size(), PATH_MAX); ++end) {
      const bool is_an_end = end == text.size() || kSeparators.find(text[end]) != text.npos;
      if (is_an_end) ends.push_back(end);
      if ((is_an_end || text[end] == '#') && has_image_extension(trim(text.substr(0, end))))
        extensions.push_back(end);
    }
    if (ends.empty()) return text.size();
    if (extensions.size() == 1 && extensions[0] <= ends[0]) return extensions[0];
    for (const auto* candidates : {&extensions, &ends}) {
      for (auto end = candidates->rbegin(); end != candidates->rend(); ++end) {
        if (exists(text.substr(0, *end))) return *end;
      }
    }
    return extensions.empty() ? ends[0] : extensions[0];
  }

  FileIndex& files_;
  const SourcePlan& plan_;
};

}  // namespace

Table list_rows(FileIndex& files, const fs::path& file, const SourcePlan& plan) {
  const ListLines format(files, plan);
  return rows_of_lines(files, file, std::bind_front(&ListLines::parse, format),
                       std::bind_front(&ListLines::is_passed_over, format));
}

}  // namespace stoker
