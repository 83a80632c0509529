#pragma once

// Conversions for the 16-bit float types. CUDA code includes this too.

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define STOKER_HOST_DEVICE __host__ __device__
#else
#define STOKER_HOST_DEVICE
#endif

namespace stoker {

template <class To, class From>
STOKER_HOST_DEVICE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Rounds a finite value to nearest, ties to even.
STOKER_HOST_DEVICE inline std::uint16_t to_bfloat16(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16);
}

/// Rounds a finite value to nearest, ties to even; what is too large becomes infinite.
STOKER_HOST_DEVICE inline std::uint16_t to_float16(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFFFFFF;
  // Adding 0.5 makes the hardware round a subnormal to a multiple of 2^-24.
  const std::uint32_t subnormal =
      same_bits<std::uint32_t>(same_bits<float>(size) + 0.5F) - 0x3F000000;
  const std::uint32_t normal = (size - 0x38000000 + 0xFFF + ((size >> 13) & 1)) >> 13;
  // Masks rather than branches, so that loops over this vectorise.
  const std::uint32_t small = size < 0x38800000 ? ~0U : 0;
  const std::uint32_t half = (subnormal & small) | ((normal < 0x7C00 ? normal : 0x7C00) & ~small);
  return static_cast<std::uint16_t>(half | ((bits >> 16) & 0x8000));
}

inline float from_bfloat16(std::uint16_t bits) {
  return same_bits<float>(std::uint32_t{bits} << 16);
}

inline float from_float16(std::uint16_t bits) {
  const std::uint32_t moved = std::uint32_t{bits & 0x7FFFU} << 13;
  const float size = (bits & 0x7C00) == 0x7C00 ? same_bits<float>(moved | 0x7F800000)
                                               : same_bits<float>(moved) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -size : size;
}

}  // namespace stoker
