#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stoker/array.h"
#include "stoker/conversion.h"
#include "stoker/error.h"
#include "stoker/order.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Where batches are delivered.
struct Device {
  enum class Type : std::uint8_t { Cpu, Cuda };
  Type type = Type::Cpu;
  /// Numbers the GPU. -1 stands for the calling thread's current device when the loader is made.
  int index = -1;

  Device() = default;
  Device(Type type, int index = -1) : type(type), index(index) {}
  /// With stoker/torch.h, this takes a torch::Device or its type.
  template <class Other>
    requires requires(const Other& other) {
      { Conversion<Other>::convert(other) } -> std::same_as<Device>;
    }
  Device(const Other& other) : Device(Conversion<Other>::convert(other)) {}
};

/// A run that counts batches rather than epochs.
struct Iterations {
  /// The run starts at the batch with this number.
  std::uint64_t start = 0;
  /// The run stops before the batch with this number.
  std::uint64_t max = UINT64_MAX;
};

/// The options of a Loader. Designated initialisers must name them in this order.
struct LoaderOptions {
  /// Each rank's batch holds this many samples.
  Lenient<std::size_t> batch_size = 1;
  /// If true, each epoch has a new random order.
  bool shuffle = false;
  /// The seed fixes the order and every random step. If it is unset, make_loader() draws one from
  /// torch's generator and a Loader from std::random_device, but ranks that share the samples use
  /// 0.
  std::optional<std::uint64_t> seed{};
  /// Chooses the samples that make up an epoch.
  OrderOptions order{};
  /// Says which share of the samples this process takes. With {0, 1} it takes all. So it does if
  /// this is left out, but a shuffling loader is then refused under a launcher with several ranks.
  Ranks ranks{0, 0};
  /// Says how an epoch ends. If it is unset, it is Equal for a shuffled run, and Even otherwise. On
  /// one rank both are the same as Exact.
  std::optional<Tail> tail{};
  /// Sets the number of decoding threads. With 0, the caller's thread does the work. If it is
  /// unset, the loader uses as few as keep the caller fed, and at most one for each CPU of this
  /// process, going by its affinity, its cgroup's quota and the ranks that share them.
  std::optional<int> workers{};
  /// This many batches, at least 1, may be in the making or waiting for the caller. If it is unset,
  /// it is 3, or as many small batches as keep the workers busy and fit in 512 MiB.
  std::optional<std::size_t> prefetch{};
  /// A disk or a mount is read this many bytes ahead of the workers, and a URL four times as many.
  /// 0 turns read-ahead off.
  std::size_t read_ahead_bytes = std::size_t{64} << 20;
  /// If set, this replaces OpenOptions::read_timeout for the loader's reads. After a ReadError, the
  /// next call of next() tries the same batch again.
  std::optional<double> read_timeout{};
  /// If you will run only this many epochs, the loader does not prepare the one after them. A
  /// further loop still works.
  std::optional<std::uint64_t> epochs{};
  /// If set, a loop runs on across epochs, and a later loop goes on where that one stopped. It is
  /// written as `.iterations = stoker::Iterations{0, 100}`.
  std::optional<Iterations> iterations{};
  /// With Skip, a damaged record gives a warning. In a shuffled run another takes its place, the
  /// same one in every run; otherwise its batch is shorter.
  OnError on_error = OnError::Fail;
  /// At most this many records may be skipped, each counted once. One more is an error.
  std::size_t max_skipped = 100;
  /// The images' type may be UInt8, Float32, Float16 or BFloat16. If it is unset, it is Float32 if
  /// the pipeline normalises, and UInt8 otherwise. Floats lie in [0, 1] unless they are normalised;
  /// UInt8 is never normalised. If the pipeline has other samples, their type stands for UInt8.
  Lenient<std::optional<DType>> dtype{};
  /// Says how the images lie in memory. Their shape is [N, C, H, W] either way.
  Lenient<MemoryFormat> memory_format = MemoryFormat::ChannelsFirst;
  /// Names the field that is each batch's target. If it is empty, that is the label or multi_hot,
  /// else the segmentation, the boxes, the only layer or the only other field. "none" asks for no
  /// target. If a record lacks a target of integers that cannot show this, its batch has no target,
  /// or fails if the target was named.
  std::string target{};
  /// Gives a field the values of the frames at these offsets from the sample's own, along a second
  /// dimension. Past the ends of a sequence its edge is repeated, and "NAME_is_pad" is true. The
  /// window of "image" holds for its layers and annotations too.
  std::map<std::string, std::vector<int>> window{};
  /// If this is set, only these of the cameras and "image" are read.
  std::optional<std::vector<std::string>> cameras{};
  /// If true, the loader fills Batch::records.
  bool keep_records = false;
  /// Batches are delivered to this device. A GPU needs make_loader() from stoker/torch.h.
  Device device{};
  /// If set, a trace of the workers and of the caller's waits is written to this file, which
  /// Perfetto opens. The trace never replaces a dataset.
  std::filesystem::path trace{};
  /// The handler is called on the caller's thread, and is free to use the loader. If it throws, the
  /// exception leaves next(), and the batch is delivered by the call after that.
  WarningHandler on_warning{};
};

}  // namespace stoker
#pragma GCC visibility pop
