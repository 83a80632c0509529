#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/array.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The names of the built-in fields. No other kind of field may take one.
namespace fields {
inline constexpr const char* kImage = "image";
inline constexpr const char* kLabel = "label";
inline constexpr const char* kBoxes = "boxes";
inline constexpr const char* kBoxLabels = "box_labels";
inline constexpr const char* kKeypoints = "keypoints";
inline constexpr const char* kMasks = "masks";
inline constexpr const char* kSegmentation = "segmentation";
}  // namespace fields

/// What a field holds; the comments give the alternative of `Value` that carries it.
enum class FieldType : std::uint8_t {
  Image,     ///< Bytes: an image file
  Array,     ///< Array
  Text,      ///< std::string, in UTF-8
  TextList,  ///< std::vector<std::string>
  Masks,     ///< std::vector<Mask>
  Bytes,     ///< Bytes
};

/// One named, typed field of every record. Make one with the functions below.
struct Field {
  std::string name{};
  FieldType type = FieldType::Array;
  /// Arrays only.
  DType dtype = DType::UInt8;
  /// Arrays only; -1 is a length that differs between records.
  Shape shape{};
  /// The first dimension runs over the record's boxes.
  bool per_box = false;
  /// A record may leave the field out.
  bool optional = false;

  static Field image();
  /// An int64 scalar that indexes Schema::classes.
  static Field label();
  /// float32 [boxes, 4]: x1, y1, x2, y2 in continuous pixels of the upright image.
  static Field boxes();
  /// int64 [boxes], indexing Schema::classes.
  static Field box_labels();
  /// float32 [boxes, count, 3]: x, y and COCO's visibility.
  static Field keypoints(int count);
  /// One binary Mask per box.
  static Field masks();
  /// One Mask of class numbers for the whole image.
  static Field segmentation();
  /// One number per box.
  static Field box_column(std::string name, DType dtype);
  static Field array(std::string name, DType dtype, Shape shape = {});
  static Field text(std::string name);
  static Field text_list(std::string name);
  static Field bytes(std::string name);

  /// A copy that records may leave out.
  Field as_optional() const;

  bool operator==(const Field&) const = default;
};

/// What every record of a dataset holds.
struct Schema {
  std::vector<Field> fields{};
  /// Class names by label. Empty where labels are bare numbers.
  std::vector<std::string> classes{};
  /// The source's own id of each class, such as COCO's category ids. May be empty.
  std::vector<std::int64_t> class_ids{};
  /// May be empty.
  std::vector<std::string> keypoint_names{};
  /// For each keypoint, the one whose place it takes in a mirrored image. Empty: none swap.
  std::vector<int> keypoint_flip{};

  /// Null if there is no such field.
  const Field* find(std::string_view name) const;

  /// Throws DataError.
  static Schema from_json(std::string_view json);
  /// One line, as a dataset stores it.
  std::string to_json() const;

  bool operator==(const Schema&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
