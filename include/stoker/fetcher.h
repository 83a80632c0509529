#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/batch.h"
#include "stoker/conversion.h"
#include "stoker/dataset.h"
#include "stoker/pipeline.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The options of a Fetcher. Each means what it does in LoaderOptions.
struct FetchOptions {
  /// If it is unset, it is drawn: from torch's generator by the datasets of stoker/torch.h, and
  /// otherwise from the system.
  std::optional<std::uint64_t> seed{};
  Lenient<std::optional<DType>> dtype{};
  Lenient<MemoryFormat> memory_format = MemoryFormat::ChannelsFirst;
  std::string target{};
  std::map<std::string, std::vector<int>> window{};
  std::optional<std::vector<std::string>> cameras{};
  bool keep_records = false;
  /// With Skip, a damaged record gives one warning, and is left out of its batch. A TorchDataset
  /// takes the next sound record where it would otherwise give nothing.
  OnError on_error = OnError::Fail;
  std::size_t max_skipped = 100;
  /// The handler is called on the thread that fetches, one call at a time.
  WarningHandler on_warning{};
};

/// Makes batches of the records that the caller names, on the caller's thread, for use inside
/// another loader. It is a cheap, thread-safe handle.
class Fetcher {
 public:
  /// Without an allocator, batches come from a recycling_allocator().
  Fetcher(Dataset dataset, Pipeline pipeline, const FetchOptions& options = {},
          Allocator allocator = {});

  /// Makes one batch of the records at `indices`. After EachBox or Tiles, the batch has all the
  /// samples of those records.
  ///
  /// The random steps are new in each call. They follow from the seed, the launcher's rank, the
  /// epoch that was set, the indices, and how often those have been asked for. So they do not
  /// depend on which thread comes first. A step with `until_epoch` is refused until an epoch is
  /// set.
  Batch fetch(std::span<const std::size_t> indices) const;
  Batch fetch(std::initializer_list<std::size_t> indices) const {
    return fetch(std::span(indices));
  }
  /// Works like fetch(), but makes a batch of its own for each record.
  std::vector<Batch> fetch_each(std::span<const std::size_t> indices) const;
  /// Makes one batch in which each sample has the random steps that it gets from an unshuffled
  /// Loader in this epoch.
  Batch fetch(std::span<const std::size_t> indices, std::uint64_t epoch) const;
  Batch fetch(std::initializer_list<std::size_t> indices, std::uint64_t epoch) const {
    return fetch(std::span(indices), epoch);
  }

  /// Says which epoch the next calls belong to, for all copies of this handle. Until then,
  /// Batch::epoch counts how often a rank's share of the records has been asked for.
  void set_epoch(std::uint64_t epoch) const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace stoker
#pragma GCC visibility pop
