#pragma once

// A cell may give a picture in four ways: as a file's bytes, as its path, as an array of pixels, or
// as Hugging Face's pair of "bytes" and "path", whose bytes come first. A table does not say which
// picture is the image and which a mask, so that is settled from the names in its first rows.

#include <optional>
#include <set>
#include <span>

#include "sources/image_locator.h"
#include "sources/stream/pixel_arrays.h"
#include "sources/table/row_preparer.h"

namespace stoker {

/// Whether the value is such a pair, or the bytes of an image file.
bool is_embedded_picture(const Object& value);

/// Takes the image and the masks out of prepared rows.
class PictureColumns {
 public:
  /// With `confines_paths`, a row may name files only within the source's folder or --images.
  PictureColumns(const PackRequest& request, const RowPreparer& preparer,
                 std::span<const Row> first_rows, bool confines_paths);

  bool has_image() const { return !image_.empty(); }
  bool has_segmentation() const { return !segmentation_.empty(); }
  bool has_instance_masks() const { return !instance_masks_.empty(); }
  bool is_taken(const std::string& column) const;

  /// The row's other cells, with each further picture as its file's bytes or as an array.
  Row rest_of(const Row& row, Arena& arena);
  /// Gives the item its image and its masks, and the image's path as its key. Throws DataError.
  void fill(const Row& row, SourceItem& item);
  /// Gives a warning for each further picture that no step will move with the image.
  void warn_of_loose_pictures() const;

 private:
  void choose_columns(const RowPreparer& preparer, std::span<const Row> rows);
  void look_at_images(std::span<const Row> rows);
  void look_at_masks(std::span<const Row> rows);
  fs::path locate(const std::string& name);
  /// A file's Bytes, or an Array.
  Value read(const Object& picture);
  void fill_instance_masks(const Object& masks, SourceItem& item);

  PackRequest request_;
  bool confines_paths_;
  std::string image_;
  std::string segmentation_;
  std::string instance_masks_;
  fs::path folder_;
  std::optional<ImageFinder> finder_;
  PixelScale scale_ = PixelScale::AsGiven;
  bool masks_have_color_ = false;
  std::set<std::string> loose_;
};

}  // namespace stoker
