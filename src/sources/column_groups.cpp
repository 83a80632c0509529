#include "sources/column_groups.h"

#include <algorithm>

#include "base/errors.h"
#include "base/wording.h"
#include "io/encoding.h"
#include "io/text.h"
#include "sources/layered_source.h"
#include "untyped/field_guess.h"

namespace stoker {

ColumnGroups::ColumnGroups(const PackRequest& request) : classes_(request) {
  for (const std::string& given : request.options.columns) {
    const std::string name(trim(given));
    if (columns_.empty() && !counted_ && usual_name(name) == "count") {
      counted_ = true;
    } else if (usual_name(name).empty()) {
      columns_.push_back({name, Role::Skip});
    } else if (std::ranges::count(columns_, name, &Column::name) > 0) {
      throw UsageError(cat(option_name("columns"), " names '", name, "' twice; rename one"));
    } else if (const auto layer = layer_of_column(request.options, name)) {
      Column& column = columns_.emplace_back(Column{*layer, Role::Extra});
      column.integers = column.numbers = false;
    } else {
      columns_.push_back({name, usual_name(name) == "label" ? Role::Label : Role::Extra});
    }
  }
  if (std::ranges::count(columns_, Role::Label, &Column::role) > 1) {
    throw UsageError(option_name("columns") + " names more than one label; rename all but one");
  }
  if (columns_.empty())
    throw UsageError(option_name("columns") + " names no values; give some, as in " +
                     worded("x1,y1,x2,y2,label", R"(["x1", "y1", "x2", "y2", "label"])"));
  find_coordinates();
  std::set<std::string> named;
  for (Column& column : columns_) {
    if (column.role != Role::Extra) continue;
    column.name = free_name(column.name, named, request.options.on_warning);
  }
}

void ColumnGroups::find_coordinates() {
  std::vector<std::string> names(columns_.size());
  std::ranges::transform(columns_, names.begin(), &Column::name);
  box_ = find_box_columns(names);
  if (box_) {
    for (const std::size_t column : box_->columns) columns_[column].role = Role::Coordinate;
  } else if (counted_ || has_part_of_a_box(names)) {
    throw UsageError(option_name("columns") +
                     " has only part of a box; give x1,y1,x2,y2 or x,y,w,h or cx,cy,w,h");
  }
}

ColumnGroups::Values ColumnGroups::groups(Values values) const {
  const std::size_t size = columns_.size();
  if (counted_ && !values.empty()) {
    const auto count = parse_whole_number(values[0]);
    if (!count || (values.size() - 1) % size != 0 ||
        *count != std::ssize(values.subspan(1)) / std::ssize(columns_)) {
      throw DataError(cat("the count is '", values[0], "' but ", values.size() - 1,
                          " values follow, in groups of ", size, "; correct the line or ",
                          option_name("columns")));
    }
    values = values.subspan(1);
  }
  if (per_box() ? values.size() % size != 0 : values.size() != size) {
    throw DataError(cat("it has ", values.size(), " values where ", option_name("columns"),
                        " wants ", per_box() ? "groups of " : "", size, "; correct the line or ",
                        option_name("columns")));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Column& column = columns_[i % size];
    if (column.role == Role::Coordinate && !parse_number(values[i])) {
      throw DataError(cat(column.name, " is '", values[i], "', not a number; correct the line or ",
                          option_name("columns")));
    }
  }
  return values;
}

void ColumnGroups::see(Values values) {
  try {
    values = groups(values);
  } catch (const DataError&) {
    return;  // fill() reports it, where it can be skipped
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    Column& column = columns_[i % columns_.size()];
    if (column.role == Role::Label) classes_.see(values[i]);
    const std::string_view value = values[i];
    // As in a table, "007" is text.
    const bool is_a_code = value.size() > 1 && value[0] == '0' && parse_integer(value);
    column.numbers = column.numbers && !is_a_code && parse_number(value);
    column.integers = column.integers && column.numbers && parse_integer(value);
  }
}

void ColumnGroups::finish(Schema& schema) {
  classes_.finish(schema);
  if (per_box()) schema.fields.push_back(Field::boxes());
  for (const Column& column : columns_) {
    if (column.role == Role::Label)
      schema.fields.push_back(per_box() ? Field::box_labels() : Field::label());
    if (column.role != Role::Extra) continue;
    const DType dtype = column.integers ? DType::Int64 : DType::Float64;
    Field field =
        per_box() ? Field::box_column(column.name, dtype) : Field::array(column.name, dtype);
    if (!column.numbers)
      field = per_box() ? Field::text_list(column.name) : Field::text(column.name);
    field.per_box = per_box();
    schema.fields.push_back(field);
  }
}

Value ColumnGroups::extra(const Column& column, const std::vector<std::string_view>& cells) const {
  const auto convert = [&](auto one) {
    std::vector<decltype(one(cells[0]))> values(cells.size());
    std::ranges::transform(cells, values.begin(), one);
    return values;
  };
  const Shape shape = per_box() ? Shape{std::ssize(cells)} : Shape{};
  if (column.role == Role::Label)
    return Array::of(convert([&](auto cell) { return classes_.label_of(cell); }), shape);
  if (column.integers)
    return Array::of(convert([](auto cell) { return parse_integer(cell).value_or(0); }), shape);
  if (column.numbers)
    return Array::of(convert([](auto cell) { return parse_number(cell).value_or(0); }), shape);
  return per_box() ? Value(convert(to_utf8)) : Value(to_utf8(cells[0]));
}

void ColumnGroups::fill_from_groups(Values values, Record& record) const {
  const std::size_t size = columns_.size();
  for (std::size_t c = 0; c < size; ++c) {
    const Column& column = columns_[c];
    if (column.role != Role::Label && column.role != Role::Extra) continue;
    std::vector<std::string_view> cells;
    for (std::size_t i = c; i < values.size(); i += size) cells.push_back(values[i]);
    const char* label = per_box() ? fields::kBoxLabels : fields::kLabel;
    record.fields[column.role == Role::Label ? label : column.name] = extra(column, cells);
  }
  if (!box_) return;
  std::vector<Box> boxes;
  for (std::size_t first = 0; first < values.size(); first += size) {
    Box box{};
    for (std::size_t i = 0; i < 4; ++i)
      box[i] = parse_number(values[first + box_->columns[i]]).value_or(0);
    boxes.push_back(to_corners(box, box_->form));
  }
  record.fields[fields::kBoxes] = to_array(boxes);
}

}  // namespace stoker
