// A plan's JSON form. One list of members for each struct serves both directions.

#include "stoker/plan.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "sources/files/file_index.h"
#include "text/encoding.h"
#include "text/text.h"

namespace stoker {
namespace {

using PlanJson = nlohmann::ordered_json;

constexpr const char* kVersionKey = "stoker_plan";

std::vector<std::string_view> names_of(FileRule::Match /*any*/) {
  return words("path tail name beside swap");
}
std::vector<std::string_view> names_of(PlannedColumn::Role /*any*/) {
  return words(
      "field drop image segmentation cameras key split width height label labels flag boxes "
      "box_labels keypoints masks outlines");
}

void each_member(FileRule& rule, const auto& member) {
  member("match", rule.match);
  // In a swap it is only a name, which no folder must be put before.
  std::string name = rule.folder.string();
  rule.match == FileRule::Match::Swap ? member("folder", name) : member("folder", rule.folder);
  if (rule.match == FileRule::Match::Swap) rule.folder = name;
  member("instead_of", rule.instead_of);
  member("cut_start", rule.cut_start);
  member("cut_ending", rule.cut_ending);
  member("start", rule.start);
  member("endings", rule.endings);
  member("extension", rule.extension);
}

void each_member(TextFormat& text, const auto& member) {
  member("encoding", text.encoding);
  member("syntax", text.syntax);
  member("separator", text.separator);
  member("decimal", text.decimal);
  member("title_lines", text.title_lines);
  member("list", text.list);
  member("columns", text.columns);
  member("values_before_path", text.values_before_path);
  member("values_repeat", text.values_repeat);
}

void each_member(PlannedColumn& column, const auto& member) {
  member("name", column.name);
  member("role", column.role);
  member("field", column.field);
  member("separator", column.separator);
}

void each_member(SourcePlan& plan, const auto& member) {
  member("survey", plan.survey);
  member("source", plan.source);
  member("mounts", plan.mounts);
  member("format", plan.format);
  member("split", plan.split);
  member("split_by_folders", plan.split_by_folders);
  member("inferred", plan.inferred);
  member("files", plan.files);
  member("left_out", plan.left_out);
  member("lists", plan.lists);
  member("listed", plan.listed);
  member("description", plan.description);
  member("text", plan.text);
  member("images", plan.images);
  member("companions", plan.companions);
  member("layers", plan.layers);
  member("masks_have_color", plan.masks_have_color);
  member("objects", plan.objects);
  member("columns", plan.columns);
  member("gather", plan.gather);
  member("box_format", plan.box_format);
  member("annotated", plan.annotated);
  member("trust_size", plan.trust_size);
  member("classes", plan.classes);
  member("class_ids", plan.class_ids);
}

template <class T>
PlanJson written(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return names_of(value)[static_cast<std::size_t>(value)];
  } else if constexpr (std::is_same_v<T, fs::path>) {
    if (is_utf8(value.native())) return value.native();
    throw BadData(value.native() + ": a plan cannot hold a name that is not UTF-8; rename it");
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (requires { typename T::mapped_type; }) {
    PlanJson object = PlanJson::object();
    for (const auto& [name, item] : value) object[name] = written(item);
    return object;
  } else if constexpr (std::ranges::range<T>) {
    PlanJson list = PlanJson::array();
    for (const auto& item : value) list.push_back(written(item));
    return list;
  } else {
    PlanJson object = PlanJson::object();
    T copy = value;  // each_member() also serves for reading
    each_member(copy, [&]<class Member>(const char* name, const Member& member) {
      PlanJson json = written(member);
      if (std::is_enum_v<Member> || json != written(Member{})) object[name] = std::move(json);
    });
    return object;
  }
}

void expect_in_plan(bool holds, const PlanJson& json, const std::string& wanted) {
  if (!holds) throw BadData(cat("it is ", json.type_name(), "; give ", wanted));
}

template <class T>
void read_into(T& value, const PlanJson& json, const fs::path& folder) {
  if constexpr (std::is_enum_v<T>) {
    const auto names = names_of(value);
    const auto found = std::ranges::find(names, json.is_string() ? json.get<std::string>() : "");
    if (found == names.end()) throw BadData("give one of " + join(names));
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, fs::path>) {
    expect_in_plan(json.is_string(), json, "a text");
    value = json.get<std::string>();
    if constexpr (std::is_same_v<T, fs::path>)
      value = value.empty() ? value : whole_path(folder / value);
  } else if constexpr (std::is_same_v<T, bool>) {
    expect_in_plan(json.is_boolean(), json, "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_integral_v<T>) {
    expect_in_plan(std::is_signed_v<T> ? json.is_number_integer() : json.is_number_unsigned(), json,
                   "a whole number");
    value = json.get<T>();
  } else if constexpr (requires { typename T::mapped_type; }) {
    expect_in_plan(json.is_object(), json, "an object");
    for (const auto& entry : json.items()) read_into(value[entry.key()], entry.value(), folder);
  } else if constexpr (std::ranges::range<T>) {
    expect_in_plan(json.is_array(), json, "a list");
    for (const PlanJson& item : json) read_into(value.emplace_back(), item, folder);
  } else {
    expect_in_plan(json.is_object(), json, "an object");
    std::vector<std::string> known;
    each_member(value, [&](const char* name, auto& member) {
      known.emplace_back(name);
      if (!json.contains(name)) return;
      with_error_prefix([&] { return cat("'", name, "'"); },
                        [&] { read_into(member, json[name], folder); });
    });
    for (const auto& entry : json.items()) {
      if (std::ranges::count(known, entry.key()) == 0)
        throw BadData(cat("'", entry.key(), "' is unknown; the keys are ", join(known)));
    }
  }
}

}  // namespace

SourcePlan SourcePlan::from_json(std::string_view json, const fs::path& folder) {
  PlanJson root;
  try {
    root = PlanJson::parse(json, nullptr, true, true);
  } catch (const PlanJson::exception& error) {
    throw BadData(cat("it is not valid JSON (", error.what(), "); correct it"));
  }
  if (!root.is_object() || !root.contains(kVersionKey) || root[kVersionKey] != 1)
    throw BadData("it is no plan of this version of Stoker; make it again");
  root.erase(kVersionKey);
  SourcePlan plan;
  read_into(plan, root, folder);
  return plan;
}

std::string SourcePlan::to_json() const {
  PlanJson root{{kVersionKey, 1}};
  root.update(written(*this));
  return root.dump(2, ' ', false, PlanJson::error_handler_t::replace);
}

}  // namespace stoker
