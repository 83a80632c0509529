#pragma once

// The pictures of `stoker show`, and of a dataset or a batch in a notebook.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "stoker/loader.h"

namespace stoker {

/// A grid of captioned pictures, with their boxes, masks and keypoints drawn on them.
class ContactSheet {
 public:
  static constexpr int kUsualSide = 320;

  /// Makes a white sheet for `count` pictures, each with the longer side `side`. The schema gives
  /// the names of the classes, and says which keypoints swap.
  ContactSheet(int count, int columns, Schema schema, int side = kUsualSide);
  ContactSheet(const ContactSheet&) = delete;
  ContactSheet& operator=(const ContactSheet&) = delete;
  ~ContactSheet();

  /// Draws the next picture, which is [height, width, channels], with the record's annotations.
  /// Throws UsageError if those do not fit each other.
  void add(const Array& picture, const Record& record, std::string_view caption);
  /// Returns the sheet as uint8 [height, width, 3]. If some name found no room beside its box, a
  /// legend of the colours stands below.
  Array pixels() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

struct SheetOptions {
  /// These records are drawn, in this order. Without any, up to `count` random ones are.
  std::vector<std::size_t> records{};
  std::size_t count = 16;
  /// This is each picture's longer side. If it is unset, it depends on the records picked.
  std::optional<int> side{};
  std::uint64_t seed = 0;
  std::optional<int> workers{};
  WarningHandler on_warning{};
};

/// Returns the pixels of a sheet of samples, as the pipeline leaves them. The dataset must have
/// images.
Array draw_samples(const Dataset& dataset, const Pipeline& pipeline, const SheetOptions& wanted);

/// Returns the top left of one channels-last image of a batch, which is not normalised. BGR becomes
/// RGB.
Array picture_in(const Tensor& images, std::size_t sample, std::int64_t width, std::int64_t height,
                 Color color);
/// The same for a sample's picture of this name, without the batch's padding.
Array picture_in(const Batch& batch, const std::string& name, std::size_t sample,
                 const Pipeline& pipeline, bool is_camera = false);

/// The same steps, but the images are not cut into patches.
Pipeline with_whole_images(const Pipeline& pipeline);

}  // namespace stoker
