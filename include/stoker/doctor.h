#pragma once

/// Finds out by measuring whether storage, decoding or the model limits a training run.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/loader.h"

#pragma GCC visibility push(default)
namespace stoker {

struct GpuInfo {
  std::string name{};
  std::uint64_t memory_bytes = 0;
  std::uint64_t used_bytes = 0;
  /// In percent; -1 if the driver does not say.
  int utilization = -1;
};

struct MachineInfo {
  /// As default_workers() counts them.
  int cpus = 0;
  /// What the page cache can have, within the cgroup's limit.
  std::uint64_t memory_bytes = 0;
  /// The dataset's, such as "ext4" or "nfs4".
  std::string file_system{};
  /// Empty without NVIDIA's driver.
  std::vector<GpuInfo> gpus{};
};

/// A shuffled loader's rate with a caller that takes no time.
struct Trial {
  int workers = 0;
  std::size_t batch_size = 0;
  double images_per_second = 0;
  /// The workers' time per sample, in microseconds, as LoaderStats divides it.
  double read_us = 0;
  double decode_us = 0;
  double augment_us = 0;
  double copy_us = 0;
};

struct SweepOptions {
  /// Empty: the powers of two up to default_workers(), that number itself, and twice it.
  std::vector<int> workers{};
  std::vector<std::size_t> batch_sizes{64};
  /// Each trial also takes at least a few batches.
  double seconds_per_trial = 1;
  /// uint8 is what the workers make for a GPU.
  DType dtype = DType::UInt8;
};

/// A trial for each number of workers at each batch size. The pipeline may have Custom steps.
std::vector<Trial> sweep(const Dataset& dataset, const Pipeline& pipeline,
                         const SweepOptions& options = {});

enum class Bottleneck : std::uint8_t { Storage, Decode, Model };

struct DoctorOptions {
  std::size_t batch_size = 64;
  /// The model's time for a batch. Without it, the verdict is between storage and decoding.
  std::optional<double> step_ms{};
  /// About how long to measure.
  double seconds = 20;
  /// The memory to judge by, in place of this machine's.
  std::optional<std::uint64_t> memory_bytes{};
};

struct ReadRate {
  double records_per_second = 0;
  double bytes_per_second = 0;
};

struct Diagnosis {
  MachineInfo machine{};
  bool fits_in_memory = false;
  /// One thread, with read-ahead and no decoding: at random places from the disk, in order from the
  /// disk, and from the page cache.
  ReadRate cold_reads{};
  ReadRate sequential_reads{};
  ReadRate warm_reads{};
  /// On records in the page cache.
  std::vector<Trial> sweep{};
  /// The fastest of those at the batch size asked for, and the same from the disk.
  Trial warm{};
  Trial cold{};
  /// What training can count on: the warm rate if the data fits in memory, else the cold one.
  double images_per_second = 0;
  /// The share of its time that the model would wait. Empty without DoctorOptions::step_ms.
  std::optional<double> wait_share{};

  Bottleneck bottleneck = Bottleneck::Decode;
  /// The settings advised.
  int workers = 0;
  std::size_t prefetch = 0;
  bool block_order = false;
  /// The reasons, and what else would help, a sentence each.
  std::vector<std::string> advice{};
};

/// To time cold reads, this drops the dataset's pages, and no others, from the page cache.
Diagnosis diagnose(const Dataset& dataset, const Pipeline& pipeline,
                   const DoctorOptions& options = {});

}  // namespace stoker
#pragma GCC visibility pop
