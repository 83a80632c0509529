#include "sources/table_survey.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/wording.h"

namespace stoker {
namespace {

/// Of the decisions that a survey depends on.
std::uint64_t basis_of(SourcePlan plan) {
  plan.companions.clear();
  plan.classes.clear();
  plan.class_ids.clear();
  plan.masks_have_color = false;
  plan.box_format = plan.annotated = plan.trust_size = "";
  return hash_of_decisions(std::move(plan));
}

Json json_of(const TableSurvey::Column& column) {
  const Field& field = column.field;
  return {column.name,    field.type,        field.dtype,     field.shape,
          field.optional, column.has_values, column.has_text, column.longest_list,
          column.lengths, column.box_counts, column.values};
}

template <class Enum>
Enum choice_in(const Json& json, Enum last) {
  return static_cast<Enum>(std::clamp(json.get<int>(), 0, static_cast<int>(last)));
}

TableSurvey::Column column_in(const Json& json) {
  return {json.at(0),
          {json.at(0), choice_in(json.at(1), FieldType::Bytes),
           choice_in(json.at(2), DType::Float64), json.at(3).get<Shape>(), false, json.at(4)},
          json.at(5),
          json.at(6),
          json.at(7),
          json.at(8),
          json.at(9),
          json.at(10)};
}

[[noreturn]] void fail_changed(const fs::path& file) {
  throw BadData(cat(file.string(),
                    ": it has changed since the plan was made; make the plan again, ",
                    "and pack all the shards by that"));
}

}  // namespace

void TableSections::see(const RawRow& row, std::uint64_t records) {
  constexpr std::size_t kEnoughSections = 1024;
  constexpr std::uint64_t kLongSection = 256;
  const auto keep = [&](const Section& section) {
    if (all.empty() || all.back().file != section.file ||
        section.first >= all.back().first + shortest_)
      all.push_back(section);
  };
  if (row.start < 0) return;
  keep({row.file, static_cast<std::uint64_t>(row.start), records});
  if (all.size() <= kEnoughSections || shortest_ >= kLongSection) return;
  shortest_ *= 2;
  for (const Section& section : std::exchange(all, {})) keep(section);
}

std::vector<TableSections::Section>::const_iterator TableSections::holding(
    std::uint64_t record) const {
  return std::ranges::upper_bound(all, record, {}, &Section::first) - 1;
}

void TableSurvey::store_in(SourcePlan& plan) const {
  Json listed = Json::array();
  for (const Column& column : columns) listed.push_back(json_of(column));
  // Each section is told by its distances from the one before.
  Json steps = Json::array();
  TableSections::Section last;
  for (const TableSections::Section& section : sections.all) {
    for (const std::uint64_t step :
         {std::uint64_t{section.file - last.file},
          section.start - (section.file == last.file ? last.start : 0), section.first - last.first})
      steps.push_back(step);
    last = section;
  }
  plan.survey = dump_json(
      {basis_of(plan), rows, records, listed, class_names, scale, has_paths, names, marks, steps});
}

std::optional<TableSurvey> TableSurvey::in(const SourcePlan& plan) {
  if (plan.survey.empty()) return std::nullopt;
  try {
    const Json json = parse_small_json<BadData>(plan.survey, "the survey");
    if (!all_values(json, 4, kIsNoFraction) || json.at(0) != basis_of(plan)) return std::nullopt;
    TableSurvey survey{json.at(1),
                       json.at(2),
                       {},
                       json.at(4),
                       choice_in(json.at(5), PixelScale::ByteFractions),
                       json.at(6),
                       json.at(7),
                       json.at(8)};
    for (const Json& column : json.at(3)) survey.columns.push_back(column_in(column));
    const std::vector<std::uint64_t> steps = json.at(9);
    TableSections::Section section;
    for (std::size_t i = 0; i + 3 <= steps.size(); i += 3) {
      if (steps[i] >= plan.files.size() - section.file ||
          steps[i + 2] > survey.records - section.first)
        return std::nullopt;
      section = {static_cast<std::uint32_t>(section.file + steps[i]),
                 (steps[i] == 0 ? section.start : 0) + steps[i + 1], section.first + steps[i + 2]};
      survey.sections.all.push_back(section);
    }
    const bool has_start =
        plan.files.empty() || (!steps.empty() && steps.size() % 3 == 0 && steps[2] == 0);
    if (!has_start || survey.marks.size() != plan.files.size()) return std::nullopt;
    return survey;
  } catch (const BadData&) {
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::uint32_t TableSurvey::mark_of(const FileIndex& files, const fs::path& file) {
  if (!files.is_file(file)) return 0;
  const Bytes start = files.is_mounted(file) ? Bytes() : read_head(file, 1024);
  return static_cast<std::uint32_t>(hash(start, files.size(file)));
}

void TableSurvey::take_columns(const ColumnSurvey& survey, const SourcePlan& plan) {
  std::set<std::string_view> of_labels;
  for (const PlannedColumn& column : plan.columns) {
    if (is_of_labels(column.role)) of_labels.insert(column.name);
  }
  rows = survey.rows();
  for (const ColumnFacts& facts : survey.columns()) {
    Column& column = columns.emplace_back(
        Column{facts.name, survey.field_of(facts), facts.has_values(), facts.has_text,
               facts.longest_list, facts.lengths, facts.box_counts});
    if (!of_labels.contains(facts.name)) continue;
    for (const auto& value : facts.values) column.values.push_back(value.first);
    std::ranges::sort(column.values);
  }
}

void TableSurvey::give_columns(ColumnSurvey& survey) const {
  survey.set_rows(rows);
  for (const Column& column : columns) {
    ColumnFacts& facts = survey.add_column(column.name);
    facts.known = {column.field, column.has_values};
    facts.has_text = column.has_text;
    facts.longest_list = column.longest_list;
    facts.lengths = column.lengths;
    facts.box_counts = column.box_counts;
    for (const std::string& value : column.values) facts.values[value] = 1;
  }
}

RowReader TableSurvey::read(const PackRequest& request, const SourcePlan& plan, Runs runs,
                            std::function<bool(const RawRow&)> is_record) const {
  // The open pass is about to give the record `at`, and ends before `end`.
  return [&, runs = std::move(runs), is_record = std::move(is_record), pass = RowReader(),
          at = std::uint64_t{0}, end = std::uint64_t{0}](RawRow& raw) mutable {
    if (runs.empty()) return false;
    const auto section = sections.holding(runs.front().begin);
    const fs::path& file = plan.files[section->file];
    if (at >= end || section->first > at) {
      if (mark_of(request.files, file) != marks[section->file]) fail_changed(file);
      auto after = section + 1;
      const auto is_of_file = [&] {
        return after != sections.all.end() && after->file == section->file;
      };
      while (is_of_file() && after->first < runs.front().end) ++after;
      pass = table_of_file(request, plan, file,
                           {section->start, is_of_file() ? after->start : UINT64_MAX})({});
      at = section->first;
      end = after == sections.all.end() ? records : after->first;
    }
    const std::uint64_t wanted = take_first(runs);
    while (pass(raw)) {
      if (is_record(raw) && at++ == wanted) return true;
    }
    fail_changed(file);
  };
}

}  // namespace stoker
