#pragma once

#include <array>
#include <cstdint>

#include "stoker/loader.h"

namespace stoker {

/// A random permutation of 0..size-1 that needs no memory: a Feistel network on the next power of
/// two, applied again until the result is in range.
class Permutation {
 public:
  Permutation(std::uint64_t size, std::uint64_t seed, std::uint64_t epoch);
  std::uint64_t operator()(std::uint64_t position) const;

 private:
  std::uint64_t size_;
  int low_bits_;
  int high_bits_;
  std::array<std::uint64_t, 8> keys_{};
};

/// Which record comes at each position of each epoch.
class Order {
 public:
  Order(std::uint64_t records, const LoaderOptions& options);

  /// Positions per epoch.
  std::uint64_t length() const { return length_; }
  std::uint64_t batches() const;
  std::size_t index(std::uint64_t epoch, std::uint64_t position) const;

 private:
  std::uint64_t records_;
  std::uint64_t batch_size_;
  std::uint64_t length_;
  std::uint64_t seed_;
  bool shuffle_;
};

}  // namespace stoker
