#include "sources/table/row_preparer.h"

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "io/text.h"
#include "sources/column_names.h"
#include "sources/layered_source.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

/// A dictionary of lists, or a list of dictionaries, as a list for each key.
void spread(const Object& objects, Arena& arena, Row& row) {
  Row lists = objects.is(Kind::Dict) ? row_of(objects) : Row();
  if (objects.is(Kind::List)) {
    for (const Object* item : objects.items) {
      for (const Cell& cell : row_of(*item)) {
        if (std::ranges::count(lists, cell.name, &Cell::name) > 0) continue;
        Object& list = arena.add(Kind::List);
        for (const Object* object : objects.items) list.items.push_back(&(*object)[cell.name]);
        lists.push_back({cell.name, &list});
      }
    }
  }
  for (const Cell& cell : lists) row.push_back({cat(kObjectsPrefix, cell.name), cell.value});
}

bool holds_objects(const Cell& cell) {
  const std::string name = lower(cell.name);
  const Object& value = *cell.value;
  return (name == "objects" || name == "annotations") &&
         (value.is(Kind::Dict) ||
          (value.is(Kind::List) && (value.items.empty() || value.items[0]->is(Kind::Dict))));
}

/// The list that a text such as "(1, 2, 3, 4)" or "1 2 3 4" stands for, or null.
const Object* as_list_of_numbers(const Object& value, Arena& arena) {
  if (!value.is(Kind::Text)) return nullptr;
  const auto parts = words(value.text, " ,;()[]");
  const auto is_number = [](std::string_view part) { return parse_number(part).has_value(); };
  if (parts.empty() || parts.size() % 4 != 0 || !std::ranges::all_of(parts, is_number))
    return nullptr;
  Object& boxes = arena.add(Kind::List);
  for (std::size_t first = 0; first < parts.size(); first += 4) {
    Object& box = arena.add(Kind::List);
    for (const std::string_view part : std::span(parts).subspan(first, 4))
      box.items.push_back(&arena.add_number(parse_number(part).value_or(0)));
    boxes.items.push_back(&box);
  }
  const bool is_nested =
      std::ranges::count_if(value.text, [](char c) { return c == '(' || c == '['; }) > 1;
  return boxes.items.size() > 1 || is_nested ? &boxes : boxes.items[0];
}

}  // namespace

std::string_view without_objects_prefix(std::string_view name) {
  return name.substr(name.starts_with(kObjectsPrefix) ? kObjectsPrefix.size() : 0);
}

bool is_single_box(std::string_view column, const Object& value) {
  return value.is(Kind::List) && value.items.size() == 4 && value.items[0]->is_number() &&
         (usual_name(column) == "bbox" || usual_name(column) == "boxes");
}

bool is_dropped(const PackOptions& options, std::string_view column) {
  return std::ranges::any_of(options.map, [&](std::string_view pair) {
    const std::size_t equals = pair.find('=');
    return trim(pair.substr(0, equals)) == "_" &&
           lower(trim(pair.substr(equals + 1))) == lower(column);
  });
}

RowPreparer::RowPreparer(const PackRequest& request) : request_(request) {
  for (const std::string& pair : request.options.map) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError(cat(worded("--map takes NAME=COLUMN, as in label=Breed",
                                  R"(map takes a name for each column, as in {"label": "Breed"})"),
                           ", not '", pair, "'"));
    renames_[lower(trim(pair.substr(equals + 1)))] = {std::string(trim(pair.substr(0, equals)))};
  }
}

std::string RowPreparer::name_for(const std::string& column) const {
  const auto found = renames_.find(lower(without_objects_prefix(column)));
  if (found != renames_.end()) return found->second.name;
  const auto displaces = [&](auto& rename) { return rename.second.name == column; };
  const std::string name = std::ranges::any_of(renames_, displaces) ? column + "_2" : column;
  return layer_of_column(request_.options, name).value_or(name);
}

bool RowPreparer::maps_to(std::string_view usual) const {
  return std::ranges::any_of(renames_,
                             [&](auto& rename) { return usual_name(rename.second.name) == usual; });
}

Row RowPreparer::prepare(Row row, Arena& arena) {
  Row cells;
  for (Cell& cell : row) {
    if (holds_objects(cell) && !is_dropped(request_.options, cell.name)) {
      spread(*cell.value, arena, cells);
    } else {
      cells.push_back(std::move(cell));
    }
  }
  if (columns_.empty()) std::ranges::transform(cells, std::back_inserter(columns_), &Cell::name);
  Row prepared;
  for (Cell& cell : cells) {
    const auto rename = renames_.find(lower(without_objects_prefix(cell.name)));
    const bool is_renamed = rename != renames_.end();
    if (is_renamed) rename->second.was_used = true;
    cell.name = name_for(cell.name);
    if (is_renamed && cell.name == "_") continue;
    const std::string usual = usual_name(cell.name);
    const bool holds_boxes = usual == "bbox" || usual == "boxes";
    if (const Object* list = holds_boxes ? as_list_of_numbers(*cell.value, arena) : nullptr)
      cell.value = list;
    // In front, a renamed column wins over one that has a usual name of its own.
    prepared.insert(is_renamed ? prepared.begin() : prepared.end(), std::move(cell));
  }
  return prepared;
}

void RowPreparer::check_map() const {
  for (const auto& [column, rename] : renames_) {
    if (rename.was_used) continue;
    throw UsageError(cat(request_.path.string(), ": ", option_name("map"), " names '", column,
                         "', but its columns are ", join(columns_)));
  }
}

}  // namespace stoker
