#include "sources/probe/classes.h"

#include "base/errors.h"
#include "base/wording.h"
#include "sources/probe/layouts.h"
#include "sources/rows/given_rows.h"
#include "stoker/dataset.h"
#include "store/lmdb_tree.h"
#include "text/splits.h"
#include "text/text.h"
#include "text/unicode.h"

namespace stoker {
namespace {

/// Whether two names are those of different splits of one thing, as "train.csv" and "val.csv" are.
bool are_siblings(std::string_view own, std::string_view other) {
  const std::string_view word = split_word_in(own);
  const std::string_view other_word = split_word_in(other);
  if (word.empty() || other_word.empty() || is_same_split(word, other_word)) return false;
  const auto around = [](std::string_view name, std::string_view split) {
    std::string after(split.end(), name.end());
    const std::string extension = extension_of(name);
    std::erase_if(after, [](char c) { return c >= '0' && c <= '9'; });
    return std::pair(std::string(name.begin(), split.begin()),
                     is_among(extension, ".parquet .arrow .tar") ? extension : after);
  };
  const auto [before, after] = around(own, word);
  const auto [other_before, other_after] = around(other, other_word);
  // A version may stand before one split's name, if the words after it say what the file is.
  return after == other_after && (before == other_before || words(after, "_-. ").size() > 1);
}

/// The same plan for each other split that lies beside the plan's own.
std::vector<SourcePlan> plans_of_other_splits(const PackRequest& request, const SourcePlan& plan) {
  std::vector<SourcePlan> others;
  SourcePlan other = plan;
  other.split = kAllSplits;
  other.left_out.clear();
  other.survey.clear();
  if (!plan.lists.empty() && !plan.files.empty()) {
    other.lists.clear();
    return {other};
  }
  const fs::path own = plan.lists.empty() ? plan.files.at(0) : plan.lists[0];
  fs::path place = own;
  for (int level = 0; level < 3 && place.has_relative_path();
       ++level, place = place.parent_path()) {
    const std::string name = place.filename().string();
    const bool is_the_splits_own = name == plan.split && request.files.is_folder(place);
    if (split_word_in(name).empty() && !is_the_splits_own) continue;
    std::vector<std::string> beside;
    problem_in([&] {
      const Listing& parent = request.files.list(place.parent_path());
      beside = parent.folders;
      for (const Listing::Entry& file : parent.files) beside.push_back(file.name);
    });
    for (const std::string& sibling : beside) {
      if (sibling == name ||
          !(are_siblings(name, sibling) ||
            (is_the_splits_own && !plan.columns.empty() && plan.text.syntax.empty())))
        continue;
      const auto moved = [&](const fs::path& path) {
        if (!lies_within(path, place)) return path;
        std::string rest = path_within(path, place);
        const std::string_view word = split_word_in(name);
        if (const std::size_t at = rest.find(word); !word.empty() && at != rest.npos)
          rest.replace(at, word.size(), split_word_in(sibling));
        return whole_path(place.parent_path() / sibling / rest);
      };
      if (!request.files.is_file(moved(own)) && !request.files.is_folder(moved(own))) continue;
      std::vector<fs::path>& paths = plan.lists.empty() ? other.files : other.lists;
      paths = {moved(own)};
      other.description = moved(plan.description);
      other.images.folder = moved(plan.images.folder);
      others.push_back(other);
    }
  }
  return others;
}

struct OtherSplit {
  std::string place;
  ClassList classes;
};

std::deque<OtherSplit> survey_other_splits(const Source& source) {
  PackOptions quiet = source.request().options;
  quiet.on_warning = [](const std::string& /*warning*/) {};
  PackRequest request{source.request().path,   quiet,   source.request().files,
                      source.request().output, nullptr, true};
  std::deque<OtherSplit> found;
  const auto survey = [&](SourcePlan plan, const std::string& place) {
    // A fault in it is reported when that split is packed.
    problem_in([&] {
      if (is_among(plan.format, "folder archive"))
        plan.left_out = folders_of_no_class(request, plan.files[0]);
      const std::unique_ptr<Source> other = open_source(request, std::move(plan));
      other->survey();
      found.push_back({place, std::move(other->classes())});
    });
  };
  if (const GivenRows* given = source.request().rows) {
    for (const GivenTable& table : given->other_splits) {
      const GivenRows rows{.table = table, .rereading = Rereading::Cheap};
      request.rows = &rows;
      survey(source.plan(), "");
    }
    return found;
  }
  for (const SourcePlan& plan : plans_of_other_splits(request, source.plan()))
    survey(plan, (plan.files.empty() ? plan.lists[0] : plan.files[0]).string());
  return found;
}

/// The source numbers its classes itself, and another split may list more of them.
void take_own_classes(Source& source, const std::deque<OtherSplit>& others) {
  std::map<std::pair<std::optional<std::int64_t>, std::string>, std::string> by_id;
  const auto add = [&](const OwnClasses& own, const std::string& place) {
    std::set<std::string> known;
    for (const auto& entry : by_id) known.insert(entry.second);
    for (std::size_t i = 0; i < own.names.size(); ++i) {
      const std::string id = own.ids.empty() ? std::to_string(i) : own.ids[i];
      const auto [entry, is_new] = by_id.try_emplace({parse_integer(id), id}, own.names[i]);
      if (is_new ? !known.contains(own.names[i]) : entry->second == own.names[i]) continue;
      throw BadData(
          cat(source.request().path.string(), ": it numbers its classes in another way than ",
              place, ", where '", own.names[i], "' is ", id,
              "; so that the splits agree, give each the same list with ", option_name("classes")));
    }
  };
  add(source.classes().own, "");
  for (const OtherSplit& other : others) add(other.classes.own, other.place);
  for (const auto& [id, name] : by_id) {
    source.plan().classes.push_back(name);
    if (!source.classes().own.ids.empty()) source.plan().class_ids.push_back(id.first.value_or(-1));
  }
}

void warn_of_twins(const Source& source, const std::set<std::string>& names) {
  std::map<std::string, std::string_view> first_with;
  for (const std::string& name : names) {
    std::string folded = folded_for_comparison(name);
    std::erase_if(folded, [](char c) { return c == ' ' || c == '_'; });
    if (folded.ends_with('.')) folded.pop_back();
    const auto [first, added] = first_with.emplace(folded, name);
    if (added) continue;
    // One is enough to send the user to the list.
    return source.request().warn(cat(source.request().path.string(), ": '", first->second,
                                     "' and '", name,
                                     "' are two classes; if they are one, spell them alike"));
  }
}

}  // namespace

std::vector<std::string> given_classes(const PackRequest& request) {
  const fs::path path = class_file_of(request.options);
  std::vector<std::string> names;
  if (path.empty()) {
    const auto* given = std::get_if<std::vector<std::string>>(&request.options.classes);
    if (given != nullptr) names = *given;
  } else if (path.native().find(',') != std::string::npos && !fs::exists(path)) {
    throw UsageError(cat(path.string(), ": there is no such file for ", option_name("classes"),
                         "; to pack only some classes, name them with ",
                         option_name("keep-classes")));
  } else {
    const bool is_a_dataset = fs::is_directory(path) || is_lmdb_file(path);
    names = is_a_dataset ? Dataset::open(path).schema().classes : read_names(request.files, path);
    if (names.empty())
      throw BadData(path.string() + ": it names no classes; give one name per line");
    if (is_a_dataset) return names;
  }
  std::set<std::string_view> seen;
  for (const std::string& name : names) {
    if (seen.insert(name).second) continue;
    if (path.empty()) throw UsageError(cat("class '", name, "' is listed twice; rename one"));
    throw BadData(cat(path.string(), ": class '", name, "' is listed twice; rename one"));
  }
  return names;
}

void plan_classes(Source& source) {
  SourcePlan& plan = source.plan();
  const ClassList& classes = source.classes();
  const bool has_several =
      std::ranges::count(plan.columns, PlannedColumn::Role::Labels, &PlannedColumn::role) > 0;
  if (!plan.classes.empty() || (classes.own.names.empty() && !classes.has_names() && !has_several))
    return;
  const bool has_own = !classes.own.names.empty();
  // The others' own lists are the same for all splits.
  const bool may_differ = !has_own || is_among(plan.format, "coco cvat table") ||
                          (plan.format == "yolo" && plan.description.extension() == ".txt");
  std::deque<OtherSplit> others =
      may_differ ? survey_other_splits(source) : std::deque<OtherSplit>();
  if (has_own) return take_own_classes(source, others);

  std::set<std::string> names;
  for (const ClassList::Seen& label : classes.seen()) names.insert(label.text);
  const std::size_t own = names.size();
  // A folder of other folders, as Kaggle's test/unknown, is a split of these only if they share a
  // class.
  for (std::size_t before = 0; std::exchange(before, names.size()) < names.size() || before == 0;) {
    for (const OtherSplit& other : others) {
      const auto& seen = other.classes.seen();
      const auto is_known = [&](const ClassList::Seen& label) {
        return names.contains(label.text);
      };
      if (is_among(plan.format, "folder archive") && std::ranges::none_of(seen, is_known)) continue;
      for (const ClassList::Seen& label : seen) names.insert(label.text);
    }
    if (names.empty()) return;
  }
  if (names.size() > own)
    plan.inferred.push_back(cat(names.size() - own,
                                " classes occur only in other splits, and keep their labels (",
                                option_name("classes"), ")"));
  if (classes.has_names()) {
    warn_of_twins(source, names);
    plan.classes.assign(names.begin(), names.end());
    return;
  }
  // A multi-hot field needs a place for each number.
  constexpr std::int64_t kMostNumbers = 1 << 16;
  for (const std::string& name : names) {
    const std::int64_t number = parse_whole_number(name).value_or(0);
    if (number >= kMostNumbers)
      throw BadData(cat(source.request().path.string(), ": its label ", name,
                        " is past the limit of 65,535 for several labels; list them with ",
                        option_name("classes")));
    while (std::ssize(plan.classes) <= number)
      plan.classes.push_back(std::to_string(plan.classes.size()));
  }
}

}  // namespace stoker
