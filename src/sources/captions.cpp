#include "sources/captions.h"

#include <algorithm>

#include "base/errors.h"
#include "io/line_reader.h"
#include "io/text.h"
#include "sources/table/rows.h"

namespace stoker {
namespace {

/// Label files have a line for each object, with at least a box's four numbers.
bool is_lines_of_objects(std::string_view text) {
  const auto has_a_box = [](std::string_view line) {
    const auto values = words(line, " \t\r,");
    const auto numbers =
        std::ranges::count_if(values, [](auto value) { return parse_number(value).has_value(); });
    return numbers >= 4 && 2 * numbers > std::ssize(values);
  };
  return std::ranges::any_of(words(text, "\n"), has_a_box);
}

}  // namespace

Captions::Captions(const PackRequest& request, fs::path root, const std::deque<std::string>& images,
                   std::deque<std::string>& others)
    : root_(std::move(root)), encoding_(request.encoding) {
  if (others.empty()) return;
  const std::set<std::string> present(others.begin(), others.end());
  std::set<std::string> taken;
  std::set<std::string> other_keys;
  bool has_words = false;
  for (const std::string& image : images) {
    for (const char* extension : {".txt", ".caption", ".json"}) {
      const std::string file = fs::path(image).replace_extension(extension).string();
      if (!present.contains(file)) continue;
      std::optional<std::string> caption = "";
      SourceItem().guard([&] { caption = read(file, other_keys); });  // fill() reports a bad file
      if (!caption) continue;
      has_words = has_words || !caption->empty();
      files_.try_emplace(image, file);
      taken.insert(file);
    }
  }
  // Empty label files are no captions.
  if (!has_words) {
    files_.clear();
    return;
  }
  std::erase_if(others, [&](const std::string& file) { return taken.contains(file); });
  is_for_all_ = files_.size() == images.size();
  if (!is_for_all_) {
    request.warn(cat(root_.string(), ": ", images.size() - files_.size(), " of ", images.size(),
                     " images have no caption beside them, and no field 'text'"));
  }
  if (!other_keys.empty()) {
    request.warn(cat(root_.string(), ": these keys of the captions' JSON files are not stored: ",
                     join(other_keys), "; to keep them, pack the files as a tar archive"));
  }
}

std::optional<std::string> Captions::read(const std::string& file,
                                          std::set<std::string>& other_keys) const {
  constexpr std::size_t kMostKeysNamed = 20;
  const std::string text = to_utf8(read_text(root_ / file, encoding_));
  if (!file.ends_with(".json"))
    return is_lines_of_objects(text) ? std::nullopt : std::optional(std::string(trim(text)));
  Arena arena;
  const Object& json = at_place([&] { return (root_ / file).string(); },
                                [&]() -> const Object& { return parse_json(text, arena); });
  for (const char* key : {"caption", "text", "prompt"}) {
    if (!json[key].is(Object::Kind::Text)) continue;
    for (const Cell& cell : row_of(json)) {
      if (cell.name != key && other_keys.size() < kMostKeysNamed) other_keys.insert(cell.name);
    }
    return json[key].to_text();
  }
  return std::nullopt;
}

void Captions::declare(Schema& schema) const {
  if (files_.empty()) return;
  schema.fields.push_back(is_for_all_ ? Field::text("text") : Field::text("text").as_optional());
}

void Captions::fill(SourceItem& item) const {
  const auto file = files_.find(item.record.key);
  if (file == files_.end()) return;
  item.annotation_files = {root_ / file->second};
  std::set<std::string> other_keys;
  item.record.fields["text"] = read(file->second, other_keys).value_or("");
}

}  // namespace stoker
