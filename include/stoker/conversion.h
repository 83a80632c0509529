#pragma once

#include <concepts>

#include "stoker/detail/language.h"

namespace stoker {

/// stoker/torch.h specialises this for LibTorch's devices, dtypes and memory formats, with a
/// function `convert` that gives Stoker's own.
template <class Other>
struct Conversion;

template <class Other, class Own>
concept ConvertsTo = requires(const Other& other) {
  { Conversion<Other>::convert(other) } -> std::convertible_to<Own>;
};

/// An option that is a T. It also takes LibTorch's type for the same thing, and if T is an integer,
/// any other integer.
template <class T>
struct Lenient {
  T value{};

  Lenient() = default;
  template <std::convertible_to<T> Other>
    requires(!std::floating_point<Other>)
  Lenient(const Other& other) : value(static_cast<T>(other)) {}
  template <ConvertsTo<T> Other>
  Lenient(const Other& other) : value(Conversion<Other>::convert(other)) {}

  operator const T&() const { return value; }
};

}  // namespace stoker
