#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stoker {

/// Working memory that is reused from sample to sample and only grows.
template <class T>
class Scratch {
 public:
  /// Room for `count` elements on a cache-line boundary. Growing loses the contents.
  T* get(std::size_t count) {
    const std::size_t lines = (count * sizeof(T) + sizeof(Line) - 1) / sizeof(Line);
    if (lines > lines_.size()) {
      lines_ = {};
      lines_.resize(lines + lines / 8);
    }
    return reinterpret_cast<T*>(lines_.data());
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
