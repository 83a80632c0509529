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
#include <string_view>
#include <vector>

#include "stoker/array.h"
#include "stoker/placement.h"
#include "stoker/record.h"

#pragma GCC visibility push(default)
namespace stoker {

/// Returns at least `bytes` of memory, aligned for any DType, which the pointer's deleter frees.
/// Worker threads call it, several at once.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

/// Returns an allocator that keeps up to 512 MiB of freed blocks for reuse, since fresh memory
/// costs a page fault for each 4 KiB. Its blocks may outlive it.
Allocator recycling_allocator();

/// A dense view of memory from an Allocator, which it keeps alive. Copies share the memory.
struct Tensor {
  DType dtype = DType::UInt8;
  Shape shape{};
  /// The strides count elements, not bytes.
  Shape strides{};
  /// The pointer is null if the batch has no such tensor.
  std::shared_ptr<void> data{};

  /// Returns the number of elements.
  std::size_t size() const;
  /// Returns the elements in memory order. Throws UsageError if T is not their type.
  template <class T>
  std::span<T> values() const {
    detail::require_dtype(dtype, dtype_of<T>());
    return {static_cast<T*>(data.get()), size()};
  }
};

/// Says which rows of a batch's per-box fields belong to each sample.
struct BoxRows {
  /// Names those fields, of which the batch may lack some.
  std::vector<std::string> fields{};
  /// Sample i has `offsets[i + 1] - offsets[i]` boxes. The list is empty if there is no field
  /// "boxes".
  std::vector<std::int64_t> offsets{};
  /// If true, those are its rows from `offsets[i]` on. Otherwise they come first in row i.
  bool flat = false;
};

namespace detail {
[[noreturn]] void throw_no_tensor(std::string_view name, bool is_text,
                                  const std::vector<std::string>& names);
}

/// Samples collated into tensors of type T. It stays valid for as long as it is held, also after
/// its loader is gone. Batch and TorchBatch add the images, the labels and the target.
template <class T>
struct BatchBase {
  std::uint64_t epoch = 0;
  /// Holds each sample's index in the dataset.
  std::vector<std::size_t> indices{};
  /// Holds the images of each view, the first included, if the pipeline has a Views step.
  std::vector<T> views{};
  /// Holds the array fields other than the image and the label, each padded to its longest sample
  /// with 0. The padding of box_labels is -1. Other lists of integer labels, whose names end in a
  /// word such as "labels" or "tags", are int64 and padded with -100. An absent number is NaN, so
  /// an optional integer comes as float64, but an id such as "image_id" is -1. A field whose length
  /// varies, or that is optional, comes with a bool tensor "NAME_mask" that is true on real values,
  /// and "input_ids" then with an int64 "attention_mask" too. All per-box fields share "boxes_mask"
  /// [N, boxes] and "box_counts" [N], or, if the boxes are flat, "box_offsets" [N + 1].
  /// "segmentation" is int64 [N, H, W], and a layer is [N, C, H, W] at its own scale. If the schema
  /// already has a field with one of these added names, underscores are appended to the added name.
  std::map<std::string, T, std::less<>> fields{};
  /// Holds the text fields, each with one string per sample, or per frame of its window.
  std::map<std::string, std::vector<std::string>, std::less<>> texts{};
  /// Names the field that is the target; see LoaderOptions::target. It is empty if there is none.
  /// A target that is a text is in `texts`, and a list of texts or bytes is in `records`.
  std::string target_name{};
  /// Says where each sample's pixels came from. It is empty if the dataset has no images.
  std::vector<Placement> placements{};
  /// If keep_records is set, this holds each sample's key and fields as the pipeline left them,
  /// without the image and the layers. Fields that are lists of text or bytes arrive only here.
  /// Where the image has several frames, there is a record for each of those.
  std::vector<Record> records{};
  BoxRows box_rows{};

  /// Returns the number of samples.
  std::size_t size() const { return indices.size(); }

 protected:
  /// `images` and `labels` are null if the batch has none.
  const T& tensor_named(std::string_view name, const T* images, const T* labels) const {
    if (name == "image" && images != nullptr) return *images;
    if (name == "label" && labels != nullptr) return *labels;
    if (const auto found = fields.find(name); found != fields.end()) return found->second;
    std::vector<std::string> names;
    if (images != nullptr) names.emplace_back("image");
    if (labels != nullptr) names.emplace_back("label");
    for (const auto& field : fields) names.push_back(field.first);
    detail::throw_no_tensor(name, texts.contains(name), names);
  }
};

/// A picture that fills only the top left of its place in a batch.
struct PaddedPicture {
  /// It is that camera's, or else of that view of the image.
  std::string camera{};
  std::size_t view = 0;
  /// This counts the samples, or all their frames if there are any.
  std::size_t row = 0;
  int width = 0;
  int height = 0;
};

/// The batch that a Loader or a Fetcher delivers.
struct Batch : BatchBase<Tensor> {
  /// The images have the shape [N, C, H, W]. If their sizes differ, they are padded to the
  /// largest, with 0 unless a FormatPadding step says otherwise. The frames of a clip or a window
  /// are [N, T, C, H, W], and their annotations have that second dimension too.
  Tensor images{};
  /// The labels are int64 [N], with -1 for a record that has none. After a Mix step they are
  /// float32 [N, classes].
  Tensor labels{};
  /// The target is the same tensor as `labels` or as one of the fields. It is null if there is
  /// none.
  Tensor target{};
  /// Lists the images, views and cameras' pictures that were padded.
  std::vector<PaddedPicture> padded{};

  /// Returns the "image", the "label" or one of `fields`. For any other name it throws a UsageError
  /// that lists them.
  const Tensor& operator[](std::string_view name) const {
    return tensor_named(name, images.data ? &images : nullptr, labels.data ? &labels : nullptr);
  }
  void operator[](int) const = delete;
};

}  // namespace stoker
#pragma GCC visibility pop
