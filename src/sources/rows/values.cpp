#include "sources/rows/values.h"

#include "base/errors.h"
#include "base/wording.h"
#include "text/text.h"

namespace stoker {

const Object& typed_value(std::string_view text, Arena& arena) {
  const auto integer = parse_integer(text);
  const auto number = parse_number(text);
  if (!number || (integer && text.size() > 1 && text[0] == '0'))
    return arena.add_string(Object::Kind::Text, text);
  Object& value = integer ? arena.add_integer(*integer) : arena.add_number(*number);
  value.text = text;
  return value;
}

void add_values(const TextFormat& format, std::span<const Object* const> values, Arena& arena,
                Row& row) {
  const bool is_counted = format.values_repeat && format.columns.at(0) == "count";
  const auto names = std::span(format.columns).subspan(is_counted ? 1 : 0);
  const auto fail = [](const auto&... why) {
    throw BadData(cat(why..., "; correct the line or ", option_name("columns")));
  };
  if (is_counted && !values.empty()) {
    const Object& count = *values[0];
    values = values.subspan(1);
    if (!count.is_number() ||
        count.number * static_cast<double>(names.size()) != static_cast<double>(values.size()))
      fail("the count is '", count.to_text(), "' but ", values.size(),
           " values follow, in groups of ", names.size());
  }
  if (format.values_repeat && !names.empty() ? values.size() % names.size() != 0
                                             : values.size() != names.size()) {
    fail("it has ", values.size(), " values where ", option_name("columns"), " wants ",
         format.values_repeat ? "groups of " : "", names.size());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == "_") continue;
    if (!format.values_repeat) {
      row.push_back({names[i], values[i]});
      continue;
    }
    Object& list = arena.add(Object::Kind::List);
    for (std::size_t at = i; at < values.size(); at += names.size())
      list.items.push_back(values[at]);
    row.push_back({names[i], &list});
  }
}

}  // namespace stoker
