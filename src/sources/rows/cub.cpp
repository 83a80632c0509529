// The layout of CUB-200 and NABirds. images.txt gives each image an id, and the files beside it
// give the values for that id.

#include <unordered_map>

#include "base/errors.h"
#include "sources/rows/values.h"
#include "text/text.h"

namespace stoker {
namespace {

std::pair<std::string_view, std::string_view> id_and_rest(std::string_view line) {
  const std::string_view id = line.substr(0, line.find_first_of(" \t"));
  return {id, trim(line.substr(id.size()))};
}

class ValuesById {
 public:
  ValuesById(FileIndex& files, fs::path file) : file_(std::move(file)) {
    if (!files.is_file(file_)) return;
    files.mark_as_read(file_);
    for (const std::string& line : read_names(files, file_)) values_.emplace(id_and_rest(line));
  }

  bool empty() const { return values_.empty(); }
  const std::string& at(std::string_view id) const {
    const auto found = values_.find(std::string(id));
    if (found != values_.end()) return found->second;
    throw BadData(cat(file_.string(), " has no line for ", id, "; add one"));
  }

 private:
  fs::path file_;
  std::unordered_map<std::string, std::string> values_;
};

struct CubFiles {
  ValuesById labels;
  ValuesById classes;
  ValuesById splits;
  ValuesById boxes;

  Row parse(const RawRow& raw, Arena& arena) const {
    const auto text = [&](std::string_view value) {
      return &arena.add_string(Object::Kind::Text, value);
    };
    const auto [id, path] = id_and_rest(raw.text);
    Row row{{"image", text(path)},
            {"label", classes.empty() ? &typed_value(labels.at(id), arena)
                                      : text(classes.at(labels.at(id)))}};
    if (!splits.empty()) row.push_back({"split", text(splits.at(id) == "0" ? "test" : "train")});
    if (boxes.empty()) return row;
    std::vector<const Object*> numbers;
    for (const auto word : words(boxes.at(id))) numbers.push_back(&typed_value(word, arena));
    static const TextFormat one_box{.columns = {"x", "y", "w", "h"}, .values_repeat = true};
    add_values(one_box, numbers, arena, row);
    return row;
  }
};

}  // namespace

Table cub_rows(FileIndex& files, const fs::path& file) {
  const auto beside = [&](const char* name) {
    return ValuesById(files, file.parent_path() / name);
  };
  const auto all = std::make_shared<const CubFiles>(
      CubFiles{beside(kCubLabels), beside("classes.txt"), beside("train_test_split.txt"),
               beside("bounding_boxes.txt")});
  return rows_of_lines(files, file, std::bind_front(&CubFiles::parse, all));
}

}  // namespace stoker
