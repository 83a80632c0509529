#pragma once

// Orders whose steps hold images of like shape. An epoch is drawn as usual, and each sample waits
// in its bucket until that has a step's worth for all ranks. What still waits at the end comes
// last.
//
// Aspect buckets run those leftovers together. Size buckets may not, so each bucket's leftovers get
// a whole step's positions, filled up from that bucket. The tail then only decides how many of the
// positions are delivered, and every step starts at a multiple of the step's size.

#include <cstdint>
#include <functional>
#include <vector>

#include "base/number_list.h"
#include "stoker/order.h"

namespace stoker {

/// The bucket of each record of a dataset.
class Buckets {
 public:
  /// How a list of records divides into steps that hold one bucket each.
  struct Steps {
    std::uint64_t full = 0;
    /// The number of samples in each of the steps that follow the full ones.
    std::vector<std::uint64_t> leftovers{};
    /// The samples in the buckets that are too small for a full step.
    std::uint64_t never_in_full = 0;
  };

  /// By `aspect_buckets` or else `bucket_sizes`. `dataset` may be null, which is refused.
  Buckets(const OrderOptions& options, const Dataset* dataset);

  std::size_t of(std::size_t record) const { return bucket_of_[record]; }
  /// The same for any buckets that sort the records alike.
  std::uint64_t fingerprint() const;

  /// For size buckets. An empty list stands for all records.
  Steps steps(const NumberList& records, std::uint64_t step) const;

  /// An epoch's records in the order of their positions, laid out as far as they were asked for.
  class Layout {
   public:
    Layout(const Buckets& buckets, std::uint64_t draws, std::uint64_t step);
    /// `drawn` gives the record of each of the epoch's draws.
    std::size_t at(std::uint64_t position, const std::function<std::size_t(std::uint64_t)>& drawn);

   private:
    struct Bucket {
      NumberList waiting;
      /// Its first step, from which its last one is filled.
      NumberList first;
    };

    void append(const NumberList& records);
    void append_leftovers();

    const Buckets* buckets_;
    std::uint64_t draws_;
    std::uint64_t step_;
    std::uint64_t next_draw_ = 0;
    NumberList laid_out_;
    std::vector<Bucket> by_number_;
  };

 private:
  bool by_size_;
  std::vector<std::uint8_t> bucket_of_;
};

}  // namespace stoker
