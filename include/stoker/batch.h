#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/array.h"
#include "stoker/record.h"

namespace stoker {

/// Returns at least `bytes` of memory, aligned for any DType, which the pointer's deleter frees.
/// Worker threads call it, several at once.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

/// How a batch of images lies in memory. Its shape is [N, C, H, W] either way, as in PyTorch.
enum class Layout : std::uint8_t { ChannelsFirst, ChannelsLast };

/// A dense view of memory from an Allocator, which it keeps alive. Copies share the memory.
struct Tensor {
  DType dtype = DType::UInt8;
  Shape shape{};
  /// In elements.
  Shape strides{};
  /// Null if the batch has no such tensor.
  std::shared_ptr<void> data{};

  /// The number of elements.
  std::size_t size() const;
  /// The elements in memory order. Throws UsageError if T is not their type.
  template <class T>
  std::span<T> values() const {
    detail::require_dtype(dtype, dtype_of<T>());
    return {static_cast<T*>(data.get()), size()};
  }
};

/// Where a sample's pixels came from.
struct Placement {
  /// The source image's size.
  int source_width = 0;
  int source_height = 0;
  /// The part of the source that shows: x, y, width and height in continuous pixels.
  std::array<double, 4> region{};
  /// Mirrored left to right.
  bool flipped = false;
  /// The sample's size. It lies at the top left of a batch that holds larger ones.
  int width = 0;
  int height = 0;

  bool operator==(const Placement&) const = default;
};

/// Samples collated into tensors. It stays valid for as long as it is held, also after its loader
/// is gone.
struct Batch {
  std::uint64_t epoch = 0;
  /// Each sample's index in the dataset.
  std::vector<std::size_t> indices{};
  /// [N, C, H, W]. Images of different sizes are padded with zero pixels to the largest.
  Tensor images{};
  /// int64 [N]; -1 for a record without a label.
  Tensor labels{};
  /// The other array fields, padded to the longest with 0 (box_labels with -1). A field whose
  /// length varies, or that is optional, comes with a bool tensor "NAME_mask" that is true on real
  /// values; "boxes_mask" [N, boxes] serves every per-box field. If the schema has a field of the
  /// mask's name, underscores follow.
  std::map<std::string, Tensor, std::less<>> fields{};
  /// The text fields, a string per sample.
  std::map<std::string, std::vector<std::string>, std::less<>> texts{};
  /// One per sample; empty without images.
  std::vector<Placement> placements{};
  /// With LoaderOptions::keep_records: each sample's key and fields, as the pipeline left them,
  /// without the image. Masks, lists of text and bytes arrive only here.
  std::vector<Record> records{};

  std::size_t size() const { return indices.size(); }
};

}  // namespace stoker
