#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/array.h"
#include "stoker/placement.h"
#include "stoker/record.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Returns at least `bytes` of memory, aligned for any DType, which the pointer's deleter frees.
/// Worker threads call it, several at once.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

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

/// Samples collated into tensors of type T. It stays valid for as long as it is held, also after
/// its loader is gone. Batch and TorchBatch add the images and the labels.
template <class T>
struct BatchBase {
  std::uint64_t epoch = 0;
  /// Each sample's index in the dataset.
  std::vector<std::size_t> indices{};
  /// With a Views step: the images of each view, the first included.
  std::vector<T> views{};
  /// The other array fields, padded to the longest with 0 (box_labels with -1). A field whose
  /// length varies, or that is optional, comes with a bool tensor "NAME_mask" that is true on real
  /// values. Every per-box field is served by "boxes_mask" [N, boxes] and "box_counts" [N], or, if
  /// the boxes are flat, by "box_offsets" [N + 1]. "segmentation" is int64 [N, H, W]. If the schema
  /// has a field of one of the added names, underscores follow.
  std::map<std::string, T, std::less<>> fields{};
  /// The text fields, a string per sample.
  std::map<std::string, std::vector<std::string>, std::less<>> texts{};
  /// One per sample; empty without images.
  std::vector<Placement> placements{};
  /// With keep_records: each sample's key and fields, as the pipeline left them, without the image.
  /// Lists of text and bytes arrive only here.
  std::vector<Record> records{};

  std::size_t size() const { return indices.size(); }
};

struct Batch : BatchBase<Tensor> {
  /// [N, C, H, W]. Images of different sizes are padded with zero pixels to the largest.
  Tensor images{};
  /// int64 [N]; -1 for a record without a label. After a Mix step, float32 [N, classes].
  Tensor labels{};
};

}  // namespace stoker
#pragma GCC visibility pop
