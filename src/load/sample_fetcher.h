#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stoker/fetcher.h"

namespace stoker {

/// Makes one sample at a time for a map-style dataset, whose caller draws each sample's seed. It is
/// a cheap, thread-safe handle that has no threads of its own, and so survives a fork.
class SampleFetcher {
 public:
  /// Throws UsageError if the pipeline does not fit the dataset, or has a step that needs a batch
  /// or an epoch. With `planar` the pixels are as a loader gives them. Otherwise they are the
  /// pipeline's samples, with interleaved channels.
  SampleFetcher(const Dataset& dataset, const Pipeline& pipeline, bool keep_records, bool planar,
                const WarningHandler& on_warning);

  /// Returns a batch of one.
  Batch fetch(std::size_t index, std::uint64_t seed) const;
  /// Returns the names of the layers, which that batch has among its fields.
  std::vector<std::string> layers() const;
  bool is_planar() const { return planar_; }

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
  bool planar_;
};

}  // namespace stoker
