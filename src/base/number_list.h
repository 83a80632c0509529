#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <ranges>
#include <span>
#include <vector>

#include "base/bytes.h"

namespace stoker {

/// Record numbers, each in as few bytes as the largest needs: 1, 2, 4 or 8.
class NumberList {
 public:
  /// An empty list, for numbers up to `largest`.
  explicit NumberList(std::uint64_t largest = 0)
      : width_(std::bit_ceil((static_cast<std::size_t>(std::bit_width(largest)) + 7) / 8)) {}
  static NumberList of(std::span<const std::size_t> numbers) {
    NumberList list(numbers.empty() ? 0 : std::ranges::max(numbers));
    list.reserve(numbers.size());
    for (const std::size_t number : numbers) list.push_back(number);
    return list;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  std::size_t operator[](std::size_t place) const {
    const std::uint8_t* at = &bytes_[place * width_];
    if (width_ == 4) return load<std::uint32_t>(at);
    if (width_ == 2) return load<std::uint16_t>(at);
    return width_ == 1 ? *at : load<std::uint64_t>(at);
  }
  auto all() const {
    return std::views::iota(std::size_t{0}, size_) |
           std::views::transform([this](std::size_t place) { return (*this)[place]; });
  }

  void reserve(std::size_t count) { bytes_.reserve(count * width_); }
  void push_back(std::uint64_t number) {
    for (std::size_t byte = 0; byte < width_; ++byte)
      bytes_.push_back(static_cast<std::uint8_t>(number >> (8 * byte)));
    ++size_;
  }
  void clear() {
    bytes_.clear();
    size_ = 0;
  }

 private:
  std::size_t width_;
  std::size_t size_ = 0;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace stoker
