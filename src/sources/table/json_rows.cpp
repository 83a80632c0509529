#include <optional>

#include "io/text.h"
#include "sources/table/rows.h"
#include "untyped/json_elements.h"

namespace stoker {
namespace {

class JsonRows final : public RowFile {
 public:
  JsonRows(const PackRequest& request, bool one_list)
      : path_(request.path), encoding_(request.encoding), one_list_(one_list) {
    rewind();
  }

  void rewind() override {
    if (one_list_) {
      elements_.emplace(path_, encoding_);
    } else {
      lines_.emplace(path_, encoding_);
    }
  }
  bool next(RawRow& raw) override {
    if (elements_ && elements_->next()) {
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
  bool one_list_;
  std::optional<JsonElements> elements_;
  std::optional<LineReader> lines_;
};

}  // namespace

std::unique_ptr<RowFile> open_json_rows(const PackRequest& request) {
  const auto head = request.head(1);
  return std::make_unique<JsonRows>(request, !head.empty() && head[0].starts_with('['));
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
