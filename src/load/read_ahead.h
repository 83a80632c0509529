#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "load/order.h"
#include "stoker/dataset.h"

namespace stoker {

/// Has the kernel read the records that come next, across epochs, up to a number of bytes.
/// The workers drive it between samples, so it needs no thread of its own.
class ReadAhead {
 public:
  ReadAhead(Dataset dataset, const Order& order, std::size_t limit_bytes);

  /// Says that `count` samples from this position on are about to be read, and that nothing is
  /// wanted from `end_epoch` on. Thread-safe; returns at once if another thread is in it.
  void advance(std::uint64_t epoch, std::uint64_t position, std::size_t count,
               std::uint64_t end_epoch);
  /// Forgets where it was, after a jump in the order.
  void reset();

 private:
  std::size_t index_at(std::uint64_t ticket) const;

  Dataset dataset_;
  Order order_;
  std::size_t limit_bytes_;

  std::mutex mutex_;
  // Tickets count positions on from `first_epoch_`. oldest_ <= next_record_ <= next_leaf_.
  bool started_ = false;
  std::uint64_t first_epoch_ = 0;
  std::uint64_t oldest_ = 0;
  std::uint64_t next_record_ = 0;
  std::uint64_t next_leaf_ = 0;
  /// A ring of the sizes asked for, and their sum.
  std::vector<std::uint32_t> sizes_;
  std::size_t bytes_ = 0;
};

}  // namespace stoker
