#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>

#include "stoker/batch.h"
#include "stoker/dataset.h"
#include "stoker/pipeline.h"

namespace stoker {

/// stoker/torch.h specialises this, so that LibTorch's devices convert to a Device.
template <class T>
struct DeviceTraits;

/// Where batches are delivered.
struct Device {
  enum class Type : std::uint8_t { Cpu, Cuda };
  Type type = Type::Cpu;
  /// -1: the calling thread's current device when the loader is made.
  int index = -1;

  Device() = default;
  Device(Type type, int index = -1) : type(type), index(index) {}
  template <class T>
    requires requires(const T& other) { DeviceTraits<T>::convert(other); }
  Device(const T& other) : Device(DeviceTraits<T>::convert(other)) {}
};

/// What to do with the samples that do not fill an epoch's last batch.
enum class Tail : std::uint8_t {
  Exact,  ///< deliver a short batch
  Drop,   ///< leave them out
  Pad,    ///< fill the batch with samples from the start of the epoch
};

struct LoaderOptions {
  std::size_t batch_size = 1;
  /// A new order each epoch.
  bool shuffle = false;
  /// Fixes the order and every random step.
  std::uint64_t seed = 0;
  Tail tail = Tail::Exact;
  /// Decoding threads. 0: the caller's. Unset: default_workers().
  std::optional<int> workers{};
  /// Batches being made or waiting for the caller; at least 1. Unset: 3, or more where batches are
  /// too small to keep the workers busy.
  std::optional<std::size_t> prefetch{};
  /// How far ahead of the workers the disk is read. 0 turns read-ahead off.
  std::size_t read_ahead_bytes = std::size_t{64} << 20;
  /// If set, no epoch from this one on is prepared until a loop asks for it.
  std::optional<std::uint64_t> epochs{};
  /// UInt8, Float32, Float16 or BFloat16. Unset: Float32 if the pipeline normalises, else UInt8.
  /// Floats lie in [0, 1] unless normalised; UInt8 is never normalised.
  std::optional<DType> dtype{};
  Layout layout = Layout::ChannelsFirst;
  /// Fill Batch::records.
  bool keep_records = false;
  /// A GPU needs make_loader() from stoker/torch.h.
  Device device{};
};

/// The CPUs that this process may use, by affinity and cgroup quota, divided among the ranks that
/// torchrun, Slurm or Open MPI started on this node. At least 1.
int default_workers();

/// The iterator of a range-for loop over any loader.
template <class Source, class Item>
class BatchIterator {
 public:
  using value_type = Item;
  using difference_type = std::ptrdiff_t;

  explicit BatchIterator(Source& source) : source_(&source), item_(source.next()) {}
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): as for any iterator, not at the end
  Item& operator*() const { return *item_; }
  Item* operator->() const { return &**this; }
  BatchIterator& operator++() {
    item_.reset();  // first, so that its memory can be reused
    item_ = source_->next();
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !item_; }

 private:
  Source* source_;
  mutable std::optional<Item> item_;
};

/// Delivers a dataset as batches, in order, from a pool of threads that works ahead, also across
/// epochs. The batches depend on the seed and the epoch, never on the number of workers.
///
/// Each range-for loop is the next epoch, also after a `break`. Use a Loader from one thread at a
/// time. It may be destroyed at any point.
class Loader {
 public:
  /// Starts the workers. Without an allocator, batches come from a pool that recycles them.
  /// Throws UsageError for impossible options.
  Loader(Dataset dataset, Pipeline pipeline, const LoaderOptions& options = {},
         Allocator allocator = {});
  Loader(Loader&&) noexcept;
  Loader& operator=(Loader&&) noexcept;
  ~Loader();

  BatchIterator<Loader, Batch> begin();
  std::default_sentinel_t end() const { return {}; }

  /// Begins the next epoch, as begin() does.
  void start_epoch();
  /// Waits for the epoch's next batch; empty at its end. If a sample of that batch failed, its
  /// error is thrown here, with the record's key, and the next call goes on with the next batch.
  std::optional<Batch> next();
  /// Whether next() has a batch that it can return without waiting.
  bool ready() const;

  /// Batches per epoch.
  std::size_t size() const;
  /// The epoch last begun or set; at first 0.
  std::uint64_t epoch() const;
  /// Abandons the epoch in progress and makes the next loop this one.
  void set_epoch(std::uint64_t epoch);
  int workers() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct SampleOptions {
  std::uint64_t seed = 0;
  std::uint64_t epoch = 0;
  /// As in LoaderOptions.
  std::optional<DType> dtype{};
  Layout layout = Layout::ChannelsFirst;
  bool keep_records = false;
};

/// One record through a pipeline on the caller's thread, as a batch of one: the same sample that an
/// unshuffled Loader gives for this seed and epoch. Thread-safe.
Batch load_sample(const Dataset& dataset, const Pipeline& pipeline, std::size_t index,
                  const SampleOptions& options = {}, const Allocator& allocator = {});

}  // namespace stoker
