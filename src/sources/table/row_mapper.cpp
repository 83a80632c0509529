#include "sources/table/row_mapper.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/errors.h"
#include "base/wording.h"
#include "io/text.h"
#include "sources/layered_source.h"
#include "stoker/random.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

constexpr std::string_view kSpread = "objects.";

std::string_view without_prefix(std::string_view name) {
  return name.substr(name.starts_with(kSpread) ? kSpread.size() : 0);
}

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
  for (const Cell& cell : lists) row.push_back({cat(kSpread, cell.name), cell.value});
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

std::string label_text(const Object& value) {
  return value.is_number() ? std::to_string(std::llround(value.number))
                           : std::string(trim(value.to_text()));
}

bool is_list(const Field& field) {
  return field.type == FieldType::TextList || !field.shape.empty();
}

}  // namespace

RowMapper::RowMapper(const PackRequest& request) : request_(request), classes_(request) {
  for (const std::string& pair : request.options.map) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0)
      throw UsageError(cat(worded("--map takes NAME=COLUMN, as in label=Breed",
                                  R"(map takes a name for each column, as in {"label": "Breed"})"),
                           ", not '", pair, "'"));
    renames_[lower(trim(pair.substr(equals + 1)))] = {std::string(trim(pair.substr(0, equals))),
                                                      false};
  }
}

Row RowMapper::prepare(Row row, Arena& arena) {
  Row prepared;
  Row rest;
  for (Cell& cell : row) {
    if (holds_objects(cell)) {
      spread(*cell.value, arena, rest);
    } else {
      rest.push_back(std::move(cell));
    }
  }
  const auto with_box_parsed = [&](Cell cell) {
    const std::string usual = usual_name(cell.name);
    if (usual != "bbox" && usual != "boxes") return cell;
    if (const Object* list = as_list_of_numbers(*cell.value, arena)) cell.value = list;
    return cell;
  };
  for (Cell& cell : rest) {
    if (const auto found = renames_.find(lower(without_prefix(cell.name)));
        found != renames_.end()) {
      found->second.second = true;
      // In front, where it wins over a column that has a usual name of its own.
      if (found->second.first != "_")
        prepared.insert(prepared.begin(), with_box_parsed({found->second.first, cell.value}));
      continue;
    }
    const auto displaces = [&](auto& rename) { return rename.second.first == cell.name; };
    if (std::ranges::any_of(renames_, displaces)) cell.name += "_2";
    cell.name = layer_of_column(request_.options, cell.name).value_or(cell.name);
    prepared.push_back(with_box_parsed(std::move(cell)));
  }
  return prepared;
}

void RowMapper::see_value(const Object& value, Column& column) {
  if (value.is(Kind::List)) {
    const auto& items = value.items;
    if (items.size() == 4) {
      for (std::size_t i = 0; i < 2; ++i) {
        column.descends = column.descends || items[i + 2]->number < items[i]->number;
      }
    }
    for (const Object* item : items) see_value(*item, column);
    return;
  }
  column.largest = std::max(column.largest, std::abs(value.number));
  column.fractions = column.fractions || value.number != std::floor(value.number);
  if ((column.usual == "label" || column.usual == "boxlabels") && !value.is(Kind::None) &&
      !value.is(Kind::Array) && !column.fractions) {
    column.named_labels = column.named_labels || !value.is_number();
    column.labels.insert(label_text(value));
  }
}

void RowMapper::see(const Row& row) {
  ++rows_;
  for (const Cell& cell : row) {
    Column*& column = by_name_[cell.name];
    if (column == nullptr) {
      column = &columns_.emplace_back(Column{cell.name, usual_name(without_prefix(cell.name))});
      if (layer_of_column(request_.options, cell.name)) column->usual.clear();
    }
    column->guess.see(*cell.value);
    if (cell.value->is(Kind::List) && !cell.value->items.empty())
      column->lengths += detail::mix(detail::mix(rows_) + cell.value->items.size());
    see_value(*cell.value, *column);
  }
}

RowMapper::Column* RowMapper::claim(std::string_view usual, Role role,
                                    const std::function<bool(const Column&)>& fits) {
  Column* chosen = nullptr;
  const bool mapped = std::ranges::any_of(
      renames_, [&](auto& rename) { return usual_name(rename.second.first) == usual; });
  for (Column& column : columns_) {
    if (column.usual != usual || column.role != Role::Other || !fits(column)) continue;
    if (chosen == nullptr || (!mapped && lower(column.name) == usual)) chosen = &column;
  }
  if (chosen != nullptr) chosen->role = role;
  return chosen;
}

bool RowMapper::follows_boxes(const Column& column) const {
  return !box_columns_.empty() && is_list(column.field) &&
         column.lengths == box_columns_[0]->lengths;
}

void RowMapper::find_boxes() {
  const auto has_lists = [](const Column& column) { return column.lengths != 0; };
  for (const char* name : {"boxes", "bbox"}) {
    if (const Column* column = box_columns_.empty() ? claim(name, Role::Boxes, has_lists) : nullptr)
      box_columns_ = {column};
  }
  std::vector<std::string> names;
  for (const Column& column : columns_) names.push_back(has_lists(column) ? column.usual : "");
  if (const auto box = box_columns_.empty() ? find_box_columns(names) : std::nullopt) {
    form_ = box->form;
    for (const std::size_t i : box->columns) {
      columns_[i].role = Role::Coordinate;
      box_columns_.push_back(&columns_[i]);
    }
  }
  if (!box_columns_.empty()) return choose_box_format();
  if (!request_.options.box_format.empty())
    throw UsageError(request_.path.string() + ": it has no boxes for " + option_name("box-format") +
                     "; name them with " + option_name("map"));
  std::ranges::transform(columns_, names.begin(), &Column::usual);
  if (has_part_of_a_box(names)) {
    request_.warn(request_.path.string() +
                  ": its columns make only part of a box, so they are kept as plain fields; name "
                  "the rest with " +
                  option_name("map"));
  }
}

void RowMapper::choose_box_format() {
  const std::string place = request_.path.string();
  std::string_view given = request_.options.box_format;
  if (!given.empty()) {
    fractional_ = given.ends_with('n');
    given.remove_suffix(fractional_ ? 1 : 0);
    if (given != "xyxy" && given != "xywh" && given != "cxcywh") {
      throw UsageError(option_name("box-format") +
                       " must be xyxy, xywh or cxcywh, with an n after it for fractions");
    }
    form_ = given == "xyxy"   ? BoxForm::Corners
            : given == "xywh" ? BoxForm::CornerAndSize
                              : BoxForm::CenterAndSize;
    return;
  }
  fractional_ =
      std::ranges::all_of(box_columns_, [](auto* column) { return column->largest <= 1.01; }) &&
      std::ranges::any_of(box_columns_, &Column::fractions);
  const Column& first = *box_columns_[0];
  if (first.role == Role::Boxes && (first.usual == "bbox" || first.descends)) {
    if (!first.descends || fractional_) {
      throw DataError(
          cat(place, ": '", first.name,
              "' could be x1, y1, x2, y2 or x, y, width, height or a centre and a size; "
              "say which with ",
              option_with("box-format", "xyxy"), ", xywh or cxcywh",
              fractional_ ? ", and an n after it for fractions" : ""));
    }
    form_ = BoxForm::CornerAndSize;
    request_.warn(cat(place, ": '", first.name,
                      "' cannot be two corners, so it is read as x, y, width, height; ",
                      option_name("box-format"), " overrides this"));
  }
  if (fractional_)
    request_.warn(place +
                  ": no coordinate is above 1, so they are read as fractions of the image; " +
                  option_name("box-format") + " overrides this");
}

void RowMapper::find_labels(Schema& schema) {
  const auto is_single = [](const Column& column) {
    return !column.fractions && !column.labels.empty() && column.lengths == 0 &&
           !is_list(column.field);
  };
  const auto is_per_box = [&](const Column& column) {
    return !column.fractions && follows_boxes(column) && column.field.shape.size() <= 1;
  };
  Column* single = claim("label", Role::Label, is_single);
  Column* per_box = claim("boxlabels", Role::BoxLabels, is_per_box);
  if (per_box == nullptr) per_box = claim("label", Role::BoxLabels, is_per_box);
  for (const Column* column : {single, per_box}) {
    if (column == nullptr) continue;
    for (const std::string& label : column->labels) {
      if (column->named_labels) classes_.see_name(label);
      classes_.see(label);
    }
    const bool optional = column == single && column->field.optional;
    schema.fields.push_back(column == per_box ? Field::box_labels()
                            : optional        ? Field::label().as_optional()
                                              : Field::label());
    if (optional) {
      request_.warn(cat(request_.path.string(), ": ", rows_ - column->guess.count(),
                        " records have no label; batches give them -1"));
    }
  }
  classes_.finish(schema);
}

void RowMapper::finish(Schema& schema) {
  for (const auto& [column, rename] : renames_) {
    if (rename.second) continue;
    std::vector<std::string> names;
    for (const Column& seen : columns_) names.push_back(seen.name);
    throw UsageError(cat(request_.path.string(), ": ", option_name("map"), " names '", column,
                         "', but its columns are ", join(names)));
  }
  for (Column& column : columns_) column.field = column.guess.field(column.name, rows_);
  find_boxes();
  if (!box_columns_.empty()) schema.fields.push_back(Field::boxes());
  find_labels(schema);
  const auto is_scalar = [](const Column& column) { return column.lengths == 0; };
  claim("key", Role::Key, is_scalar);
  if (schema.find(fields::kImage) != nullptr) {
    const auto is_size = [&](const Column& column) {
      return is_scalar(column) && !column.fractions && column.field.type == FieldType::Array;
    };
    if (claim("imagewidth", Role::Width, is_size) == nullptr) claim("w", Role::Width, is_size);
    if (claim("imageheight", Role::Height, is_size) == nullptr) claim("h", Role::Height, is_size);
  } else {
    fractional_ = false;  // there is no size to multiply by
  }

  std::set<std::string> names;
  for (Column& column : columns_) {
    if (column.role != Role::Other) continue;
    column.field.name =
        free_name(std::string(without_prefix(column.name)), names, request_.options.on_warning);
    column.field.per_box = follows_boxes(column);
    column.field.optional = column.field.optional && !column.field.per_box;
    schema.fields.push_back(column.field);
  }
}

const Object& RowMapper::value_in(const Row& row, const Column& column) {
  const auto found = std::ranges::find(row, column.name, &Cell::name);
  return found == row.end() ? Object::none() : *found->value;
}

std::vector<Box> RowMapper::read_boxes(const Row& row) const {
  std::vector<Box> boxes(value_in(row, *box_columns_[0]).items.size());
  for (std::size_t i = 0; i < 4; ++i) {
    const Column& column = *box_columns_[i % box_columns_.size()];
    const auto& items = value_in(row, column).items;
    if (items.size() != boxes.size())
      throw DataError(
          cat("'", column.name, "' has ", items.size(), " values for ", boxes.size(), " boxes"));
    for (std::size_t b = 0; b < boxes.size(); ++b) {
      const bool listed = column.role == Role::Boxes;
      if (listed && items[b]->items.size() != 4)
        throw DataError(cat("a box in '", column.name, "' is not four numbers; correct it"));
      boxes[b][i] = (listed ? items[b]->items[i] : items[b])->as_number(column.name);
    }
  }
  for (Box& box : boxes) box = to_corners(box, form_);
  return boxes;
}

std::int64_t RowMapper::label_of(const Object& value) const {
  if (value.is(Kind::None)) throw DataError("a box has no label, as others do; add one");
  return classes_.label_of(label_text(value));
}

void RowMapper::fill(const Row& row, SourceItem& item) const {
  auto& values = item.record.fields;
  const Object no_items{Kind::List};
  std::unordered_map<std::string_view, const Object*> cells;
  for (const Cell& cell : row) cells.emplace(cell.name, cell.value);
  for (const Column& column : columns_) {
    const auto cell = cells.find(column.name);
    const Object& value = cell == cells.end() ? Object::none() : *cell->second;
    if (column.role == Role::BoxLabels) {
      std::vector<std::int64_t> labels;
      for (const Object* label : value.items) labels.push_back(label_of(*label));
      values[fields::kBoxLabels] = Array::of(labels);
    }
    if (value.is(Kind::None) && !column.field.per_box) continue;
    const auto size = [&] { return static_cast<int>(std::clamp(value.number, 0.0, 1e9)); };
    switch (column.role) {
      case Role::Key: item.record.key = value.to_text(); break;
      case Role::Width: item.declared_width = size(); break;
      case Role::Height: item.declared_height = size(); break;
      case Role::Label: values[fields::kLabel] = Array::scalar(label_of(value)); break;
      case Role::Other:
        values[column.field.name] = at_place(
            [&] { return cat("'", column.name, "'"); },
            [&] { return to_value(value.is(Kind::None) ? no_items : value, column.field); });
        break;
      default: break;
    }
  }
  if (box_columns_.empty()) return;
  std::vector<Box> boxes = read_boxes(row);
  values[fields::kBoxes] = to_array(boxes);
  if (!fractional_) return;
  item.finish = [boxes = std::move(boxes)](Record& record, int width, int height) {
    record.fields[fields::kBoxes] = to_array(boxes, width, height);
  };
}

}  // namespace stoker
