#include "stoker/array.h"

#include <array>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/half.h"

namespace stoker {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

constexpr std::array<DTypeFacts, 13> kDTypes{{{"bool", 1},
                                              {"uint8", 1},
                                              {"int8", 1},
                                              {"uint16", 2},
                                              {"int16", 2},
                                              {"uint32", 4},
                                              {"int32", 4},
                                              {"uint64", 8},
                                              {"int64", 8},
                                              {"float16", 2},
                                              {"bfloat16", 2},
                                              {"float32", 4},
                                              {"float64", 8}}};

/// No bytes bound the lengths of an array without elements, yet text lists its empty rows and a
/// batch is padded to its shape.
void check_empty_shape(const Shape& shape) {
  constexpr double kMaxRows = 1 << 20;
  constexpr double kMaxPadding = 1 << 30;
  double product = 1;
  double rows = 0;
  for (const std::int64_t length : shape) {
    if (length == 0 && rows == 0) rows = product;
    if (length != 0) product *= static_cast<double>(length);
  }
  if (rows > kMaxRows || product > kMaxPadding) {
    throw UsageError(cat("the shape [", join(shape),
                         "] is past the limit for an array with no elements; make it smaller"));
  }
}

std::size_t byte_count(DType dtype, const Shape& shape) {
  std::size_t bytes = size_of(dtype);
  for (const std::int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes)) {
      throw UsageError(cat("[", join(shape), "] is not a possible shape for an array"));
    }
  }
  if (bytes == 0) check_empty_shape(shape);
  return bytes;
}

const std::uint8_t* element(const Array& array, std::size_t i) {
  if (i >= array.size()) {
    throw UsageError(cat("element ", i, " is past the end of an array of ", array.size()));
  }
  return array.bytes().data() + i * size_of(array.dtype());
}

}  // namespace

std::size_t size_of(DType dtype) { return kDTypes.at(static_cast<std::size_t>(dtype)).size; }

std::string_view name_of(DType dtype) { return kDTypes.at(static_cast<std::size_t>(dtype)).name; }

bool is_floating(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }

DType parse_dtype(std::string_view name) {
  for (std::size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name) return static_cast<DType>(i);
  }
  throw UsageError(cat("'", name, "' is not a dtype; use a name such as uint8 or float32"));
}

void detail::require_dtype(DType actual, DType wanted) {
  if (actual != wanted) {
    throw UsageError(cat("the elements are ", name_of(actual), ", not ", name_of(wanted)));
  }
}

Array::Array(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(byte_count(dtype_, shape_)) {}

Array::Array(DType dtype, Shape shape, ByteSpan bytes)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes.begin(), bytes.end()) {
  if (bytes.size() != byte_count(dtype_, shape_)) {
    throw UsageError(
        cat(bytes.size(), " bytes do not make a ", name_of(dtype), " array [", join(shape_), "]"));
  }
}

double Array::number(std::size_t i) const {
  const std::uint8_t* at = element(*this, i);
  switch (dtype_) {
    case DType::Float16: return from_float16(load<std::uint16_t>(at));
    case DType::BFloat16: return from_bfloat16(load<std::uint16_t>(at));
    case DType::Float32: return load<float>(at);
    case DType::Float64: return load<double>(at);
    case DType::UInt64: return static_cast<double>(load<std::uint64_t>(at));
    default: return static_cast<double>(integer(i));
  }
}

std::int64_t Array::integer(std::size_t i) const {
  const std::uint8_t* at = element(*this, i);
  switch (dtype_) {
    case DType::Bool: return *at != 0 ? 1 : 0;
    case DType::UInt8: return *at;
    case DType::Int8: return load<std::int8_t>(at);
    case DType::UInt16: return load<std::uint16_t>(at);
    case DType::Int16: return load<std::int16_t>(at);
    case DType::UInt32: return load<std::uint32_t>(at);
    case DType::Int32: return load<std::int32_t>(at);
    case DType::UInt64:
      if (load<std::int64_t>(at) < 0) throw UsageError("the element does not fit in an int64");
      [[fallthrough]];
    case DType::Int64: return load<std::int64_t>(at);
    default: throw UsageError(cat("the elements are ", name_of(dtype_), ", not integers"));
  }
}

}  // namespace stoker
