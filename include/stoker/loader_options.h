#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "stoker/array.h"
#include "stoker/error.h"
#include "stoker/order.h"

#pragma GCC visibility push(default)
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

/// A run that counts batches rather than epochs.
struct Iterations {
  std::uint64_t start = 0;
  /// The first that is not delivered.
  std::uint64_t max = UINT64_MAX;
};

struct LoaderOptions {
  std::size_t batch_size = 1;
  /// A new order each epoch.
  bool shuffle = false;
  /// Fixes the order and every random step.
  std::uint64_t seed = 0;
  OrderOptions order{};
  Ranks ranks{};
  /// Unset: Exact, but Pad for a shuffled run on several ranks.
  std::optional<Tail> tail{};
  /// Decoding threads. 0: the caller's. Unset: as few of default_workers() as keep the caller fed.
  std::optional<int> workers{};
  /// Batches being made or waiting for the caller; at least 1. Unset: 3, or more where batches are
  /// too small to keep the workers busy.
  std::optional<std::size_t> prefetch{};
  /// How far ahead of the workers the disk is read. 0 turns read-ahead off.
  std::size_t read_ahead_bytes = std::size_t{64} << 20;
  /// If set, no epoch from this one on is prepared until a loop asks for it.
  std::optional<std::uint64_t> epochs{};
  /// If set, a loop runs on across epochs, and a later loop goes on where that one stopped.
  std::optional<Iterations> iterations{};
  /// With Skip, a damaged record gives a warning. In a shuffled run another takes its place, the
  /// same one in every run; otherwise its batch is shorter.
  OnError on_error = OnError::Fail;
  /// The most records that may be skipped, each counted once. One more is an error.
  std::size_t max_skipped = 100;
  /// UInt8, Float32, Float16 or BFloat16. Unset: Float32 if the pipeline normalises, else UInt8.
  /// Floats lie in [0, 1] unless normalised; UInt8 is never normalised.
  std::optional<DType> dtype{};
  MemoryFormat memory_format = MemoryFormat::ChannelsFirst;
  /// Fill Batch::records.
  bool keep_records = false;
  /// A GPU needs make_loader() from stoker/torch.h.
  Device device{};
  /// A file for a trace of the workers and the caller's waits, which Perfetto opens. It never
  /// replaces a dataset.
  std::filesystem::path trace{};
  /// Called on the caller's thread, and free to use the loader. If it throws, the exception leaves
  /// next(), and the batch is delivered by the call after that.
  WarningHandler on_warning{};
};

}  // namespace stoker
#pragma GCC visibility pop
