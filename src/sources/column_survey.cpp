#include "sources/column_survey.h"

#include <cmath>

#include "base/errors.h"
#include "base/wording.h"
#include "sources/rows/nested.h"
#include "stoker/random.h"
#include "text/text.h"
#include "text/unicode.h"

namespace stoker {
namespace {

using Kind = Object::Kind;

bool is_of_pictures(Role role) {
  return role == Role::Image || role == Role::Segmentation || role == Role::Cameras ||
         role == Role::Masks;
}

/// A text such as "(1, 2, 3, 4)" or "1 2 3 4" becomes a list, also within one.
const Object* with_boxes_as_lists(const Object* value, Arena& arena) {
  const auto is_text = [](const Object* item) { return item->is(Kind::Text); };
  if (!is_text(value) && std::ranges::none_of(value->items, is_text)) return value;
  Object& list = arena.add(Kind::List);
  for (const Object* item : value->items) list.items.push_back(with_boxes_as_lists(item, arena));
  for (const std::string_view word : words(is_text(value) ? value->text : "", " ,;()[]")) {
    if (!parse_number(word)) return value;
    list.items.push_back(&arena.add_number(parse_number(word).value_or(0)));
  }
  return is_text(value) && list.items.size() % 4 != 0 ? value : &list;
}

const Object* prepared(const Object* value, Role hint, Arena& arena) {
  if (hint == Role::Drop) return &Object::none();
  if (is_of_pictures(hint) ||
      (value->items.empty() && !value->is(Kind::Array) && hint != Role::Boxes))
    return value;
  if (is_pair(*value))
    value = content_of(*value).is(Kind::None) ? &(*value)["path"] : &content_of(*value);
  if (value->is(Kind::Bytes)) return value;
  if (value->is(Kind::Array) && !value->text.empty() && hint == Role::Field) {
    Object& array = arena.add(Kind::Array) = *value;
    array.is_typed = true;
    return &array;
  }
  value = &without_arrays(*value, arena);
  return hint == Role::Boxes ? with_boxes_as_lists(value, arena) : value;
}

void see_value(const Object& value, bool is_in_a_list, const RawRow& raw, ColumnFacts& column) {
  if (value.is(Kind::List) || value.is(Kind::Dict)) {
    column.has_shapes =
        column.has_shapes ||
        (value.is(Kind::Dict) && std::ranges::any_of(row_of(value), [](const Cell& cell) {
           return is_among(
               cell.name,
               "bbox bounding_box bndbox xmin x1 points all_points_x shape_attributes polygon");
         }));
    for (const Object* item : value.items) see_value(*item, true, raw, column);
    return;
  }
  if (!value.is_number() && !value.is(Kind::Text)) return;
  column.largest = std::max(column.largest, std::abs(value.number));
  column.sum += value.number;
  column.has_fractions = column.has_fractions || value.number != std::floor(value.number);
  column.has_text = column.has_text || value.is(Kind::Text);
  if (column.has_many_values) return;

  constexpr std::size_t kMostValues = 4096;
  constexpr std::size_t kLongestName = 200;
  const bool is_label = column.hint == Role::Label;
  column.has_many_values =
      column.has_fractions ||
      (!is_label && (column.values.size() > kMostValues || value.text.size() > kLongestName ||
                     (is_in_a_list && value.is_number())));
  if (column.has_many_values) return column.values.clear();
  std::string text = label_text(value);
  if (text.empty()) return;
  if (column.first_name.empty() && value.is(Kind::Text) && !parse_whole_number(text))
    column.first_name = cat(raw.place(), ": '", text, "'");
  ++column.values[std::move(text)];
}

std::size_t length_of(const Object& value) {
  if (value.is(Kind::Array)) return value.items.empty() ? 0 : value.items[0]->integer;
  return value.is(Kind::List) ? value.items.size() : 0;
}

}  // namespace

std::string label_text(const Object& value) {
  if (value.is_number()) return std::to_string(std::llround(value.number));
  const std::string text(trim(value.is(Kind::Text) ? std::string(value.text) : value.to_text()));
  const bool may_be_wide = text.starts_with("\xEF\xBC");
  return may_be_wide && parse_integer(folded_for_comparison(text)) ? folded_for_comparison(text)
                                                                   : text;
}

std::size_t ColumnSurvey::number_of(std::string_view name) const {
  const auto found = numbers_.find(name);
  return found == numbers_.end() ? columns_.size() : found->second;
}

ColumnFacts& ColumnSurvey::add_column(std::string_view name) {
  columns_.push_back({std::string(name), hints_(name)});
  numbers_[columns_.back().name] = columns_.size() - 1;
  return columns_.back();
}

std::vector<const Object*> ColumnSurvey::values_of(const Row& row, Arena& arena) {
  std::vector<const Object*> values(columns_.size(), &Object::none());
  last_numbers_.resize(row.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    const std::string_view name = row[i].name;
    std::size_t& number = last_numbers_[i];
    if (number >= columns_.size() || columns_[number].name != name) number = number_of(name);
    if (number == columns_.size()) {
      add_column(name);
      values.push_back(nullptr);
    }
    try {
      values[number] = prepared(row[i].value, columns_[number].hint, arena);
    } catch (const DataError& error) {
      throw BadData(cat("'", name, "': ", error.what(), " with ", option_mapping("_", name)));
    }
  }
  return values;
}

void ColumnSurvey::see(const Row& row, const RawRow& raw, Arena& arena) {
  const std::vector<const Object*> values = values_of(row, arena);
  const auto hash_of = [&](std::size_t count) {
    return count == 0 ? 0 : detail::mix(detail::mix(rows_) + count);
  };
  ++rows_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    ColumnFacts& column = columns_[i];
    const Object& value = *values[i];
    const bool is_label = column.hint == Role::Label;
    column.longest_list = std::max(column.longest_list, length_of(value));
    if (value.is(Kind::None) || is_of_pictures(column.hint)) continue;
    if (is_label && value.is(Kind::Text) && trim(value.text).empty()) continue;
    column.guess.see(value);
    column.lengths += hash_of(length_of(value));
    see_value(value, false, raw, column);
    if (is_label && !column.has_repeats && value.is(Kind::List)) {
      std::set<std::string> distinct;
      for (const Object* item : value.items) distinct.insert(label_text(*item));
      column.has_repeats = distinct.size() < value.items.size();
    }
    std::vector<double> numbers;
    if (column.hint == Role::Boxes) problem_in([&] { numbers = value.as_numbers(column.name); });
    column.box_counts += hash_of(numbers.size() / 4);
    for (std::size_t at = 0; at + 4 <= numbers.size(); at += 4)
      column.boxes.see({numbers[at], numbers[at + 1], numbers[at + 2], numbers[at + 3]});
  }
}

}  // namespace stoker
