#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "stoker/detail/language.h"

#pragma GCC visibility push(default)
namespace stoker {

using Bytes = std::vector<std::uint8_t>;
using ByteSpan = std::span<const std::uint8_t>;
using Shape = std::vector<std::int64_t>;

/// The type of the elements of an Array or a Tensor.
enum class DType : std::uint8_t {
  Bool,
  UInt8,
  Int8,
  UInt16,
  Int16,
  UInt32,
  Int32,
  UInt64,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// How a batch of images lies in memory. Its shape is [N, C, H, W] either way, as in PyTorch.
enum class MemoryFormat : std::uint8_t { ChannelsFirst, ChannelsLast };

/// Returns the size of one element in bytes.
std::size_t size_of(DType dtype);
bool is_floating(DType dtype);
/// Returns the name that PyTorch uses, such as "uint8" or "bfloat16".
std::string_view name_of(DType dtype);
/// Returns the DType that name_of() calls `name`. Throws UsageError for any other name.
DType parse_dtype(std::string_view name);

/// Returns the DType of a C++ arithmetic type.
template <class T>
  requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? DType::Int16 : DType::UInt16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? DType::Int32 : DType::UInt32;
  } else {
    return std::is_signed_v<T> ? DType::Int64 : DType::UInt64;
  }
}

namespace detail {
void require_dtype(DType actual, DType wanted);
}

/// A dense, row-major array that owns its elements. An empty shape is a scalar.
class Array {
 public:
  /// Makes a float32 vector with no elements.
  Array() = default;
  /// Makes an array that is filled with zeros.
  Array(DType dtype, Shape shape);
  /// Copies `bytes`. Throws UsageError if their length does not fit the shape.
  Array(DType dtype, Shape shape, ByteSpan bytes);

  /// Makes an array with an empty shape that holds `value`.
  template <class T>
  static Array scalar(T value) {
    return of(std::span<const T>(&value, 1), {});
  }
  /// Copies `values`, in row-major order. Throws UsageError if their number does not fit the shape.
  template <std::ranges::contiguous_range R>
  static Array of(const R& values, Shape shape) {
    using T = std::ranges::range_value_t<R>;
    const auto* first = reinterpret_cast<const std::uint8_t*>(std::ranges::data(values));
    return {dtype_of<T>(), std::move(shape), {first, std::ranges::size(values) * sizeof(T)}};
  }
  /// Copies `values` into an array of one dimension.
  template <std::ranges::contiguous_range R>
  static Array of(const R& values) {
    return of(values, {std::ranges::ssize(values)});
  }

  DType dtype() const { return dtype_; }
  /// Of a temporary array, this and the views below are copies, which cannot dangle.
  const Shape& shape() const& { return shape_; }
  Shape shape() && { return shape_; }
  /// Returns the number of elements.
  std::size_t size() const { return bytes_.size() / size_of(dtype_); }
  ByteSpan bytes() const& { return bytes_; }
  Bytes bytes() && { return bytes_; }

  /// Returns a view of the elements. Throws UsageError if T is not their type.
  template <class T>
  std::span<const T> values() const& {
    detail::require_dtype(dtype_, dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), size()};
  }
  template <class T>
  std::span<T> values() & {
    detail::require_dtype(dtype_, dtype_of<T>());
    return {reinterpret_cast<T*>(bytes_.data()), size()};
  }
  template <class T>
  std::vector<T> values() && {
    const std::span<const T> all = values<T>();
    return {all.begin(), all.end()};
  }

  /// Returns element `i` in row-major order, whatever its type. Throws UsageError if there is none.
  double number(std::size_t i = 0) const;
  /// Returns element `i` without rounding. Throws UsageError unless it is an integer that fits.
  std::int64_t integer(std::size_t i = 0) const;

  bool operator==(const Array&) const = default;

 private:
  DType dtype_ = DType::Float32;
  Shape shape_{0};
  Bytes bytes_;
};

}  // namespace stoker
#pragma GCC visibility pop
