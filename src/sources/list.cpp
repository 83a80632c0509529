// A line per image: its path, then a label, or values that --columns names, or nothing.

#include <algorithm>
#include <climits>
#include <unordered_map>
#include <unordered_set>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/column_groups.h"
#include "sources/formats.h"
#include "sources/image_locator.h"
#include "sources/layer_files.h"

namespace stoker {
namespace {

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

std::string_view unquote_end(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('"') ? 1 : 0));
}

struct Line {
  std::string_view path;
  std::string_view rest;
  /// All that follows the path, if a tab comes first.
  std::string_view after_tab{};
};

class ListSource final : public Source {
 public:
  explicit ListSource(const PackRequest& request)
      : folder_(request.image_folder(request.path.parent_path())),
        classes_(request),
        encoding_(request.encoding),
        lines_(request.path, encoding_),
        has_layers_(!request.options.layers.empty()),
        column_count_(request.options.columns.size()) {
    if (!request.options.columns.empty()) columns_.emplace(request);
    if (request.options.gather && !(columns_ && columns_->per_box())) {
      throw UsageError(cat(request.path.string(), ": ", option_name("gather"),
                           " joins lines of boxes; name their values with ",
                           option_name("columns")));
    }
    LineReader survey(request.path, encoding_);
    std::size_t labelled = 0;
    for (Line line; read(survey, line); ++size_) {
      if (columns_) {
        columns_->see(values_of(line));
      } else if (!line.rest.empty() && !has_several_numbers(line.rest) && is_plausible(line)) {
        classes_.see(unquote(line.rest));
        ++labelled;
        if (first_name_.empty() && classes_.named())
          first_name_ = cat(survey.place(), ": '", line.rest, "'");
        numbers_ += parse_whole_number(unquote(line.rest)) ? 1 : 0;
      }
    }
    if (size_ == 0) throw DataError(request.path.string() + ": it lists no images; check the file");
    if (columns_ && columns_->per_box()) find_repeats(request);

    schema_.fields = {Field::image()};
    if (columns_) {
      columns_->finish(schema_);
    } else if (labelled > 0) {
      if (classes_.named() && numbers_ * 2 > labelled && !classes_.given()) {
        throw DataError(first_name_ +
                        " is not a whole number, as most labels are; correct it, or list "
                        "the labels as names with " +
                        option_name("classes"));
      }
      schema_.fields.push_back(Field::label());
      classes_.finish(schema_);
    }
  }

  bool next(SourceItem& item) override {
    Line line;
    do {
      if (!read(lines_, line)) return false;
    } while (gathered_lines_.contains(lines_.number()));
    item.origin = lines_.place();
    item.record.key = key_of(to_utf8(line.path));
    item.guard([&] {
      item.image = locate_image(folder_, line.path, encoding_);
      const auto later = later_lines_.find(lines_.number());
      later == later_lines_.end() ? fill(line, item.record)
                                  : gather(line, later->second, item.record);
    });
    return true;
  }

 private:
  struct LaterLine {
    std::string place;
    std::vector<std::string> values;
  };

  /// Keeps the lines that name an image again for its first line's record, or else warns of them.
  void find_repeats(const PackRequest& request) {
    std::unordered_map<std::string, std::size_t> first_lines;
    std::size_t repeats = 0;
    std::string example;
    LineReader reader(request.path, encoding_);
    for (Line line; read(reader, line);) {
      const auto [first, is_new] = first_lines.try_emplace(key_of(line.path), reader.number());
      if (is_new) continue;
      if (repeats++ == 0) example = cat(reader.place(), ": ", to_utf8(line.path));
      if (!request.options.gather) continue;
      const auto values = values_of(line);
      later_lines_[first->second].push_back({reader.place(), {values.begin(), values.end()}});
      gathered_lines_.insert(reader.number());
    }
    size_ -= gathered_lines_.size();
    if (repeats == 0 || request.options.gather) return;
    request.warn(cat(example, " is named again, and ", repeats,
                     " lines in all repeat an image; each is a record that "
                     "lacks the others' boxes, unless you join them with ",
                     option_name("gather")));
  }

  void gather(const Line& first, const std::vector<LaterLine>& later, Record& record) const {
    if (!columns_) return;
    std::vector<std::string_view> all;
    const auto append = [&](const std::vector<std::string_view>& values) {
      std::ranges::copy(columns_->groups(values), std::back_inserter(all));
    };
    append(values_of(first));
    for (const LaterLine& line : later)
      at_place([&] { return line.place; },
               [&] { append({line.values.begin(), line.values.end()}); });
    columns_->fill_from_groups(all, record);
  }

  /// Passes over empty lines and comments.
  bool read(LineReader& reader, Line& line) const {
    for (std::string_view whole; reader.next(whole);) {
      const std::string_view text = strip_separators(whole);
      if (text.empty()) continue;
      line = divide(text);
      const std::string_view after(line.path.end(), whole.end());
      if (after.starts_with('\t')) line.after_tab = trim(after);
      if (!text.starts_with('#') || exists(line.path)) return true;
    }
    return false;
  }

  bool exists(std::string_view name) const { return has_image(folder_, name, encoding_); }

  /// A title or a header must not turn into a class.
  bool is_plausible(const Line& line) const {
    return has_image_extension(line.path) || exists(line.path);
  }

  /// Paths may hold separators, so the path ends at an image extension, or else where a file
  /// exists.
  Line divide(std::string_view text) const {
    const auto at = [&](std::size_t end) {
      return Line{unquote(trim(text.substr(0, end))), strip_separators(text.substr(end))};
    };
    if (const std::size_t close = text.find('"', 1);
        text.starts_with('"') && close != std::string_view::npos) {
      return at(close + 1);
    }
    std::vector<std::size_t> ends;
    std::vector<std::size_t> extensions;
    for (std::size_t end = 1; end <= std::min<std::size_t>(text.size(), PATH_MAX); ++end) {
      if (end < text.size() && kSeparators.find(text[end]) == std::string_view::npos) continue;
      ends.push_back(end);
      if (has_image_extension(at(end).path)) extensions.push_back(end);
    }
    if (ends.empty()) return at(text.size());
    if (extensions.size() == 1 && extensions[0] == ends[0]) return at(ends[0]);
    for (const auto* candidates : {&extensions, &ends}) {
      for (auto end = candidates->rbegin(); end != candidates->rend(); ++end) {
        if (exists(at(*end).path)) return at(*end);
      }
    }
    return at(extensions.empty() ? ends[0] : extensions[0]);
  }

  /// A layer's path may hold spaces. While there are too many values, it takes in the
  /// word before it.
  static void join_paths(std::vector<std::string_view>& values, std::size_t wanted) {
    for (std::size_t i = values.size(); i-- > 1 && values.size() > wanted;) {
      const std::string_view before = values[i - 1];
      const std::string_view both(before.data(), values[i].end());
      const bool has_only_spaces = both.find_first_of("\t,;") == both.npos;
      if (has_only_spaces && has_layer_extension(unquote_end(values[i])) &&
          !has_layer_extension(unquote_end(before)) && !parse_number(before)) {
        values[i - 1] = both;
        values.erase(values.begin() + static_cast<std::ptrdiff_t>(i));
      }
    }
  }

  /// Where tabs or semicolons separate the values, a comma among them may be a decimal one; it then
  /// stays in its value, which is refused by name, rather than splitting it in two.
  std::vector<std::string_view> values_in(std::string_view rest) const {
    auto values = words(rest, kSeparators);
    if (has_layers_) join_paths(values, column_count_);
    const auto wide = words(rest, " \t;");
    const bool has_plain =
        std::ranges::any_of(wide, [](auto word) { return word.find(',') == word.npos; });
    const bool all_pairs = std::ranges::all_of(wide, [](auto word) {
      return std::ranges::count(word, ',') <= 1 && !word.starts_with(',') && !word.ends_with(',');
    });
    if (!has_layers_ && has_plain && all_pairs && wide.size() > 2) values = wide;
    std::ranges::transform(values, values.begin(), unquote);
    return values;
  }

  /// Where tabs alone give a value for each column, a text may hold the other separators.
  std::vector<std::string_view> values_of(const Line& line) const {
    auto values = values_in(line.rest);
    auto cells = split(line.after_tab, '\t');
    const auto is_number = [](std::string_view value) { return parse_number(value).has_value(); };
    const bool fit = values.size() == column_count_ && std::ranges::all_of(values, is_number);
    if (fit || line.after_tab.empty() || cells.size() != column_count_) return values;
    for (std::string_view& cell : cells) cell = unquote(trim(cell));
    return cells;
  }

  static bool has_several_numbers(std::string_view rest) {
    const auto values = words(rest, kSeparators);
    return std::ranges::count_if(values,
                                 [](auto value) { return parse_number(value).has_value(); }) > 1;
  }

  void fill(const Line& line, Record& record) const {
    const std::string_view rest = line.rest;
    if (columns_) {
      columns_->fill(values_of(line), record);
    } else if (has_layer_extension(unquote(rest))) {
      throw DataError(cat("'", to_utf8(rest),
                          "' is a file, not a class; give the folder of masks with ",
                          option_name("masks"), ", or make a layer of it with ",
                          worded("--layer NAME", "layers=[NAME]")));
    } else if (has_several_numbers(rest)) {
      throw DataError("several values follow the path; name them with " + option_name("columns") +
                      ", as in " +
                      worded("x1,y1,x2,y2,label", R"(["x1", "y1", "x2", "y2", "label"])"));
    } else if (schema_.find(fields::kLabel) != nullptr) {
      if (rest.empty()) throw DataError("it has no label, as other lines do; add one");
      if (parse_number(rest) && !parse_whole_number(rest)) {
        throw DataError(cat("'", rest, "' is a fraction, not a label; to keep it, name it with ",
                            option_name("columns")));
      }
      record.fields[fields::kLabel] = Array::scalar(classes_.label_of(unquote(rest)));
    }
  }

  fs::path folder_;
  ClassList classes_;
  std::optional<ColumnGroups> columns_;
  TextEncoding encoding_;
  LineReader lines_;
  /// The lines to gather, by the number of their image's first line, and their own numbers.
  std::unordered_map<std::size_t, std::vector<LaterLine>> later_lines_;
  std::unordered_set<std::size_t> gathered_lines_;
  bool has_layers_;
  std::size_t column_count_;
  std::string first_name_;
  std::size_t numbers_ = 0;
};

bool is_text_file(const PackRequest& request) {
  return !request.head(1).empty() ||
         (fs::is_regular_file(request.path) && fs::is_empty(request.path));
}

}  // namespace

constexpr SourceFormat kListFormat{"list", is_text_file, open_as<ListSource>,
                                   "images columns gather classes encoding"};

}  // namespace stoker
