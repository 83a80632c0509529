#pragma once

#include <span>

#include "dataset/dataset_impl.h"

namespace stoker {

/// Has the disk read ahead of one thread that goes through a list of records. A loader, whose order
/// has no end and many readers, uses ReadAhead instead.
class Scan {
 public:
  /// All records, in their order.
  explicit Scan(Dataset dataset, Portion portion = Portion::Whole);
  /// These records. The list must outlive it.
  Scan(Dataset dataset, std::span<const std::size_t> indices);

  /// Says that the record at this place in the list is about to be read, and returns its index.
  /// Places may be left out, or visited again.
  std::size_t visit(std::size_t place);

 private:
  std::size_t index_at(std::size_t place) const {
    return indices_.empty() ? place : indices_[place];
  }

  Dataset dataset_;
  std::span<const std::size_t> indices_;
  std::size_t size_;
  Portion portion_ = Portion::Whole;
  /// The first place whose record was not asked for.
  std::size_t asked_ = 0;
};

}  // namespace stoker
