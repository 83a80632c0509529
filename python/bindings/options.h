#pragma once

// Reads a struct of options from a dictionary, by its table in option_tables.h.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/variant.h>

#include <algorithm>

#include "convert.h"
#include "option_tables.h"

namespace stoker::python {

/// An entry that is absent or None keeps its default. Throws UsageError for an unknown key or an
/// impossible value.
template <class Options>
Options read_options(const nb::dict& given);

template <class T>
T read_value(std::string_view name, nb::handle value);

template <class Enum>
Enum read_choice(std::string_view name, const std::string& chosen) {
  const auto names = names_of(Enum{});
  std::string all;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (chosen == names[i]) return static_cast<Enum>(i);
    all += (all.empty() ? "" : ", ") + std::string(names[i]);
  }
  throw UsageError(std::string(name) + " cannot be '" + chosen + "'; it is one of " + all);
}

template <class T>
T read_value(std::string_view name, nb::handle value) {
  if constexpr (std::is_same_v<T, BlockOrder> || std::is_same_v<T, Iterations>) {
    return read_options<T>(nb::cast<nb::dict>(value));
  } else if constexpr (std::is_same_v<T, Ranks>) {
    const auto [rank, world_size] = read_value<std::pair<int, int>>(name, value);
    return {rank, world_size};
  } else if constexpr (std::is_same_v<T, std::vector<Size>>) {
    std::vector<Size> sizes;
    for (const auto& [width, height] : read_value<std::vector<std::pair<int, int>>>(name, value))
      sizes.push_back({width, height});
    return sizes;
  } else if constexpr (requires(T list) { list.is_given(); }) {
    return copy_of(nb::cast<Vector<typename T::value_type>>(value));
  } else if constexpr (std::is_same_v<T, DType>) {
    return parse_dtype(read_value<std::string>(name, value));
  } else if constexpr (std::is_enum_v<T>) {
    return read_choice<T>(name, read_value<std::string>(name, value));
  } else {
    T result{};
    if (!nb::try_cast(value, result))
      throw UsageError(std::string(name) + " cannot be " + nb::repr(value).c_str());
    return result;
  }
}

/// Each option's name, and its flag or an empty text.
template <class Options>
std::map<std::string, std::string> flags_by_name() {
  std::map<std::string, std::string> flags;
  Options options;
  for_each_option(options, [&](const Option& option, auto& /*member*/) {
    flags.emplace(option.name, option.help.empty() ? "" : option.flag());
  });
  return flags;
}

template <class Options>
Options read_options(const nb::dict& given) {
  const auto known = flags_by_name<Options>();
  for (const auto& entry : given) {
    const std::string name = nb::str(entry.first).c_str();
    if (!known.contains(name))
      throw UsageError("there is no option '" + name + "'; check its name");
  }
  Options options;
  for_each_option(options, [&]<class Member>(const Option& option, Member& member) {
    const nb::object value = given.attr("get")(option.name);
    if (!value.is_none())
      member = read_value<typename WithoutOptional<Member>::Type>(option.name, value);
  });
  return options;
}

}  // namespace stoker::python
