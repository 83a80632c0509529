#include <algorithm>
#include <optional>
#include <set>

#include "base/errors.h"
#include "codec/image_format.h"
#include "io/text.h"
#include "sources/table/rows.h"
#include "untyped/json_elements.h"

namespace stoker {
namespace {

class JsonRows final : public RowFile {
 public:
  /// `list` is the key of the list that holds the rows, and is empty for the top-level one. Without
  /// it, each line is a row.
  JsonRows(const PackRequest& request, std::optional<std::string> list)
      : path_(request.path), encoding_(request.encoding), list_(std::move(list)) {
    rewind();
  }

  void rewind() override {
    if (list_) {
      elements_.emplace(path_, encoding_);
    } else {
      lines_.emplace(path_, encoding_);
    }
  }
  bool next(RawRow& raw) override {
    while (elements_ && elements_->next()) {
      if (elements_->list() != list_) continue;
      raw = {elements_->text(), elements_->line()};
      return true;
    }
    if (!lines_) return false;
    for (std::string_view line; lines_->next(line);) {
      raw = {std::string(trim(line)), lines_->number()};
      if (!raw.text.empty()) return true;
    }
    return false;
  }
  Row parse(const RawRow& raw, Arena& arena) const override {
    return row_of(parse_json(raw.text, arena));
  }

 private:
  fs::path path_;
  TextEncoding encoding_;
  std::optional<std::string> list_;
  std::optional<JsonElements> elements_;
  std::optional<LineReader> lines_;
};

/// The key of the list that holds the rows, if the file is one object around rows that name images.
std::optional<std::string> wrapped_list(const PackRequest& request) {
  const auto head = request.head(2);
  const bool has_more_lines = head.size() > 1 && head[0].ends_with('}') && head[1].starts_with('{');
  if (request.path.extension() == ".jsonl" || head.empty() || has_more_lines) return std::nullopt;
  std::set<std::string> seen;
  std::vector<std::string> of_images;
  for (JsonElements elements(request.path, request.encoding); elements.next();) {
    if (!elements.text().starts_with('{') || !seen.insert(elements.list()).second) continue;
    if (std::ranges::any_of(words(elements.text(), "\""), has_image_extension))
      of_images.push_back(elements.list());
  }
  if (of_images.empty()) return std::nullopt;
  if (of_images.size() > 1) {
    throw DataError(cat(request.path.string(), ": several of its lists name images (",
                        join(of_images), "); save the one to pack as a file of its own"));
  }
  request.warn(cat(request.path.string(), ": the records are those of its list '", of_images[0],
                   "', and its other keys are not read"));
  return of_images[0];
}

}  // namespace

std::unique_ptr<RowFile> open_json_rows(const PackRequest& request) {
  const auto head = request.head(1);
  const bool is_a_list = !head.empty() && head[0].starts_with('[');
  return std::make_unique<JsonRows>(request, is_a_list ? "" : wrapped_list(request));
}

Row row_of(const Object& dictionary) {
  if (!dictionary.is(Object::Kind::Dict))
    throw DataError("it is not a JSON object; give each record as {\"name\": value, ...}");
  Row row;
  for (std::size_t i = 0; i < dictionary.items.size(); i += 2) {
    row.push_back({std::string(dictionary.items[i]->text), dictionary.items[i + 1]});
  }
  return row;
}

}  // namespace stoker
