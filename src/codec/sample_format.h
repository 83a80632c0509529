#pragma once

// What the samples of an image are: their type, and how many a pixel has.

#include <cstdint>
#include <string>

#include "base/errors.h"
#include "base/limits.h"
#include "stoker/array.h"

namespace stoker {

inline bool is_sample_type(DType dtype) {
  return dtype == DType::UInt8 || dtype == DType::UInt16 || dtype == DType::Float32;
}

/// The three types of samples differ in size, so the size names the type.
inline DType sample_type_of(int sample_bytes) {
  if (sample_bytes == 1) return DType::UInt8;
  return sample_bytes == 2 ? DType::UInt16 : DType::Float32;
}

/// Calls `work` with a zero of the samples' C++ type.
template <class Work>
void with_sample_type(int sample_bytes, const Work& work) {
  if (sample_bytes == 1) return work(std::uint8_t{});
  if (sample_bytes == 2) return work(std::uint16_t{});
  work(float{});
}

/// The form in which a decoder is to deliver an image.
struct SampleFormat {
  int channels = 3;
  int sample_bytes = 1;
  /// If true, the channels are the file's first bands. Otherwise they are its picture, in 8-bit
  /// grey or RGB, whatever the file holds.
  bool as_stored = false;

  DType dtype() const { return sample_type_of(sample_bytes); }
  /// Whether the kernels for 8-bit grey and RGB can work on it.
  bool is_plain() const { return sample_bytes == 1 && (channels == 1 || channels == 3); }
  /// The value that stands for white.
  float white() const {
    return sample_bytes == 4 ? 1 : static_cast<float>((1 << 8 * sample_bytes) - 1);
  }
  /// "uint16 in 4 channels"
  std::string text() const {
    return cat(name_of(dtype()), " in ", channels, channels == 1 ? " channel" : " channels");
  }
  bool operator==(const SampleFormat&) const = default;
};

}  // namespace stoker
