// Separated values, as spreadsheets, pandas and R save them.

#include <algorithm>
#include <optional>
#include <set>

#include "base/errors.h"
#include "base/wording.h"
#include "codec/image_format.h"
#include "io/encoding.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/column_names.h"
#include "sources/table/csv_column.h"
#include "sources/table/rows.h"

namespace stoker {
namespace {

/// The header is looked for among this many lines with text.
constexpr std::size_t kMaxTitleLines = 30;

/// Returns false if the text ends within quotes. Cells are trimmed outside their quotes.
bool split_cells(std::string_view text, char separator, std::vector<std::string>& cells) {
  cells.clear();
  for (std::size_t at = 0; at <= text.size(); ++at) {
    std::string& cell = cells.emplace_back();
    while (at < text.size() && text[at] == ' ') ++at;
    bool quoted = at < text.size() && text[at] == '"';
    while (quoted) {
      const std::size_t close = text.find('"', at + 1);
      if (close == std::string_view::npos) return false;
      cell += text.substr(at + 1, close - at - 1);
      at = close + 1;
      quoted = at < text.size() && text[at] == '"';
      if (quoted) cell += '"';
    }
    const std::size_t end = std::min(text.find(separator, at), text.size());
    cell += trim(text.substr(at, end - at));
    at = end;
  }
  return true;
}

std::size_t filled(const std::vector<std::string>& cells) {
  return cells.size() - std::ranges::count(cells, "");
}

struct Header {
  char separator = ',';
  /// Lines with text before it.
  std::size_t position = 0;
  std::vector<std::string> names{};
  /// How many of the names are usual ones, and how many there are.
  std::pair<std::size_t, std::size_t> score{};
};

/// The line that has the most of the usual names, or else the first of the widest.
Header find_header(const PackRequest& request) {
  const auto lines = request.head(kMaxTitleLines);
  const auto is_known = [&](const std::string& name) {
    const auto maps = [&](const std::string& pair) {
      return lower(pair).ends_with("=" + lower(name));
    };
    return is_usual_name(name) || std::ranges::any_of(request.options.map, maps);
  };
  Header best;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    std::vector<std::string> cells;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      split_cells(lines[i], separator, cells);
      const auto known = static_cast<std::size_t>(std::ranges::count_if(cells, is_known));
      if (std::ranges::any_of(words(lines[i], " \t,;|\""), has_image_extension))
        break;  // the records have begun
      const bool numbers =
          std::ranges::any_of(cells, [](auto& cell) { return parse_number(cell).has_value(); });
      if ((known == 0 && numbers) || (separator == ' ' && known < cells.size())) continue;
      const std::pair score{known, filled(cells)};
      if (score > best.score) best = {separator, i, cells, score};
      if (known > 0 && score.second > 2 && known * 2 > score.second) break;  // this is surely it
    }
  }
  return best;
}

class CsvRows final : public RowFile {
 public:
  explicit CsvRows(const PackRequest& request)
      : path_(request.path), encoding_(request.encoding), header_(find_header(request)) {
    if (header_.names.empty()) {
      throw DataError(path_.string() +
                      ": no header was found; add a first row that names the columns");
    }
    rewind();
    columns_.resize(header_.names.size());
    std::vector<std::string> cells;
    for_each([&](const RawRow& raw) {
      if (!cut(raw, cells)) return;  // parse() reports it
      for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i].see(cells[i], raw.line);
    });
    settle_types(request.options.decimal);
    name_columns();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (const auto [cell, line] = columns_[i].stray_text(); line != 0) {
        request.warn(cat(path_.string(), ":", line, ": '", cell, "' is not a number, so all of '",
                         names_[i], "' is text; correct it if that is wrong"));
      }
    }
  }

  void rewind() override {
    lines_.emplace(path_, encoding_);
    std::string_view line;
    std::size_t with_text = 0;
    while (with_text <= header_.position && lines_->next(line)) {
      if (!trim(line).empty()) ++with_text;
    }
    split_cells(line, header_.separator, header_.names);  // untrimmed, since a tab may come first
  }

  bool next(RawRow& raw) override {
    if (!lines_) return false;
    for (std::string_view line; lines_->next(line);) {
      raw = {std::string(line), lines_->number()};
      while (!split_cells(raw.text, header_.separator, cells_)) {
        do {
          if (!lines_->next(line) || raw.text.size() > LineReader::kMaxLineBytes) {
            throw DataError(
                cat(path_.string(), ":", raw.line, ": a quotation mark is never closed; close it"));
          }
          raw.text.append("\n").append(line);
        } while (line.find('"') == std::string_view::npos);
      }
      if (filled(cells_) > 0 && cells_ != header_.names)
        return true;  // joined files repeat the header
    }
    return false;
  }

  Row parse(const RawRow& raw, Arena& arena) const override {
    std::vector<std::string> cells;
    if (!cut(raw, cells)) {
      throw DataError(cat("it has ", cells.size(), " cells where the header has ", columns_.size(),
                          "; put quotes around any that holds a '", header_.separator,
                          "', or complete the row"));
    }
    Row row;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (!names_[i].empty())
        row.push_back({names_[i], &columns_[i].parse(arena.keep(std::move(cells[i])), arena)});
    }
    return row;
  }

 private:
  /// Empty cells at the end of a row, or of the header, need not be matched by the other.
  bool cut(const RawRow& raw, std::vector<std::string>& cells) const {
    split_cells(raw.text, header_.separator, cells);
    while (cells.size() > columns_.size() && cells.back().empty()) cells.pop_back();
    while (cells.size() < columns_.size() && header_.names[cells.size()].empty())
      cells.emplace_back();
    return cells.size() == columns_.size();
  }

  void settle_types(const std::string& decimal) {
    if (!decimal.empty() && decimal != "." && decimal != ",")
      throw UsageError(worded("--decimal must be . or ,", R"(decimal must be "." or ",")"));
    const auto proves = [&](char mark) {
      return std::ranges::count(columns_, mark, &CsvColumn::proven_mark) > 0;
    };
    const char mark = !decimal.empty()             ? decimal[0]
                      : proves('.') == proves(',') ? '\0'
                      : proves('.')                ? '.'
                                                   : ',';
    for (CsvColumn& column : columns_) {
      if (column.settle(mark, !decimal.empty())) continue;
      throw DataError(cat(path_.string(), ":", column.example_line(), ": in '", column.example(),
                          "' the comma could mark decimals or thousands; say which with ",
                          option_with("decimal", ","), " or ", option_with("decimal", ".")));
    }
  }

  /// Leaves unnamed the columns that are to be dropped: empty ones and row numbers.
  void name_columns() {
    std::set<std::string> taken;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      std::string name = to_utf8(header_.names[i]);
      const bool unnamed = name.empty() || lower(name).starts_with("unnamed:");
      if (unnamed)
        name = columns_[i].empty() || columns_[i].is_integers() ? "" : cat("column_", i + 1);
      if (i == 0 && columns_[i].is_integers() && (lower(name) == "index" || name == "#"))
        name.clear();
      while (!name.empty() && !taken.insert(name).second) name += "_2";
      names_.push_back(name);
    }
  }

  fs::path path_;
  TextEncoding encoding_;
  Header header_;
  std::vector<CsvColumn> columns_;
  std::vector<std::string> names_;
  std::optional<LineReader> lines_;
  std::vector<std::string> cells_;
};

}  // namespace

bool has_csv_header(const PackRequest& request) {
  const auto [known, names] = find_header(request).score;
  const std::string extension = lower(request.path.extension().string());
  const bool named_so = extension == ".csv" || extension == ".tsv";
  return named_so ? known > 0 || names > 1 : known > 0 && names > 1;
}

std::unique_ptr<RowFile> open_csv_rows(const PackRequest& request) {
  return std::make_unique<CsvRows>(request);
}

}  // namespace stoker
