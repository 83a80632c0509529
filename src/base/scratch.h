#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stoker {

/// Working memory that is reused from sample to sample. It grows, and shrinks only when trimmed.
template <class T>
class Scratch {
 public:
  /// Room for `count` elements on a cache-line boundary. Growing loses the contents.
  T* get(std::size_t count) {
    const std::size_t lines = (count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line);
    if (lines > lines_.size()) {
      trim(0);
      lines_.resize(lines + lines / 8);
    }
    return reinterpret_cast<T*>(lines_.data());
  }

  /// Frees the memory if there is more than this of it.
  void trim(std::size_t most_bytes) {
    if (lines_.size() * sizeof(Line) > most_bytes) lines_ = std::vector<Line>();
  }

 private:
  struct alignas(64) Line {
    std::uint8_t bytes[64];
  };
  std::vector<Line> lines_;
};

template <class T>
constexpr T divide_up(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace stoker
