#include "record/class_selection.h"

#include <algorithm>

#include "base/errors.h"
#include "record/box_rows.h"
#include "record/schema_rules.h"

namespace stoker {
namespace {

/// A name may itself hold an equals sign, so the class list says where the entry parts.
std::pair<std::string, std::string> old_and_new_name(const std::string& entry,
                                                     const std::vector<std::string>& classes) {
  if (std::ranges::count(classes, entry) > 0) return {entry, entry};
  for (std::size_t at = entry.find('='); at != std::string::npos; at = entry.find('=', at + 1)) {
    if (at + 1 < entry.size() && std::ranges::count(classes, entry.substr(0, at)) > 0)
      return {entry.substr(0, at), entry.substr(at + 1)};
  }
  constexpr std::size_t kShown = 20;
  throw UsageError(cat("'", entry, "' names none of its classes, which are ",
                       join(std::span(classes).first(std::min(classes.size(), kShown))),
                       classes.size() > kShown ? " and more" : "",
                       "; give a name, or OLD=NEW to rename one"));
}

}  // namespace

ClassSelection::ClassSelection(const Schema& old, const std::vector<std::string>& wanted)
    : schema(old), labels(old.classes.size(), kDroppedLabel) {
  require(!old.classes.empty(),
          "its classes have no names to choose from; pack it with a class list");
  require(!wanted.empty(), "no class is to be kept; name at least one");
  schema.classes.clear();
  schema.class_ids.clear();
  for (const std::string& entry : wanted) {
    const auto [old_name, new_name] = old_and_new_name(entry, old.classes);
    const auto label = std::ranges::find(schema.classes, new_name) - schema.classes.begin();
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (old.classes[i] != old_name) continue;
      if (labels[i] != kDroppedLabel)
        throw UsageError(cat("the class '", old_name, "' is named twice; name it once"));
      labels[i] = label;
      if (label < std::ssize(schema.classes)) continue;
      schema.classes.push_back(new_name);
      if (!old.class_ids.empty()) schema.class_ids.push_back(old.class_ids[i]);
    }
  }
  const bool only_renames =
      schema.classes.size() == labels.size() && std::ranges::is_sorted(labels);
  require(only_renames || schema.find(fields::kSegmentation) == nullptr,
          "its segmentation uses the class list too, so all classes must stay, in their order; to "
          "merge or ignore some, use the step map_segmentation");
  check_schema(schema);
}

void relabel(Record& record, std::span<const std::int64_t> new_labels,
             const std::function<bool(std::string_view)>& per_box) {
  std::vector<bool> keep;
  for (auto& [name, value] : record.fields) {
    if (name != fields::kLabel && name != fields::kBoxLabels) continue;
    for (std::int64_t& label : std::get<Array>(value).values<std::int64_t>()) {
      label = relabelled(label, new_labels);
      if (name == fields::kBoxLabels) keep.push_back(label != kDroppedLabel);
    }
  }
  for (auto& [name, value] : record.fields) {
    if (per_box(name)) keep_rows(keep, value);
  }
}

}  // namespace stoker
