#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/array.h"

#pragma GCC visibility push(default)
namespace stoker {

/// The names of the built-in fields. No other kind of field may take one, except "multi_hot".
namespace fields {
inline constexpr const char* kImage = "image";
inline constexpr const char* kLabel = "label";
inline constexpr const char* kMultiHot = "multi_hot";
inline constexpr const char* kBoxes = "boxes";
inline constexpr const char* kBoxLabels = "box_labels";
inline constexpr const char* kOrientedBoxes = "oriented_boxes";
inline constexpr const char* kKeypoints = "keypoints";
inline constexpr const char* kMasks = "masks";
inline constexpr const char* kSegmentation = "segmentation";
}  // namespace fields

/// Says what a field holds, and with that which alternative of `Value` carries it.
enum class FieldType : std::uint8_t {
  Image,     ///< The image's file, or a camera's, is carried as Bytes.
  Array,     ///< Numbers are carried as an Array.
  Text,      ///< Text is carried as a std::string, in UTF-8.
  TextList,  ///< A list of texts is carried as a std::vector<std::string>.
  Masks,     ///< Masks are carried as a std::vector<Mask>.
  Bytes,     ///< Any other data is carried as Bytes.
  Layer,     ///< A further image, which moves with the first, is carried as Bytes.
};

/// One named, typed field of every record. Make one with the functions below.
struct Field {
  std::string name{};
  FieldType type = FieldType::Array;
  /// The element type applies only to arrays and layers.
  DType dtype = DType::UInt8;
  /// In an array's shape, -1 stands for a length that differs between records. A layer's shape
  /// holds the number of its channels.
  Shape shape{};
  /// If true, the first dimension runs over the record's boxes.
  bool per_box = false;
  /// If true, a record may leave the field out.
  bool optional = false;
  /// A layer's width and height are the image's times this: a whole number, or 1 over one.
  double scale = 1;

  static Field image();
  /// This field holds a picture with a size and random steps of its own. It may be optional.
  static Field camera(std::string name);
  /// The label is an int64 scalar that indexes Schema::classes.
  static Field label();
  /// This is float32 [classes], and is 1 for each class that a record has. It stands in for the
  /// label.
  static Field multi_hot(int classes);
  /// The boxes are float32 [boxes, 4]: x1, y1, x2, y2 in continuous pixels of the upright image.
  static Field boxes();
  /// The boxes' labels are int64 [boxes], and index Schema::classes.
  static Field box_labels();
  /// These are float32 [boxes, 4, 2]: x and y of each box's corners, in their order around it.
  /// "boxes" then holds the upright boxes around them.
  static Field oriented_boxes();
  /// The keypoints are float32 [boxes, count, 3]: x, y and COCO's visibility.
  static Field keypoints(int count);
  /// This field holds one binary Mask per box.
  static Field masks();
  /// This field holds one Mask of class numbers for the whole image.
  static Field segmentation();
  /// This field holds another image of the same scene, such as depth or a low-resolution twin. A
  /// Writer takes its type, channels and scale from the first record.
  static Field layer(std::string name);
  /// The same with UInt8, UInt16 or Float32 samples in 1 to 16 channels, and this scale.
  static Field layer(std::string name, DType dtype, int channels, double scale = 1);
  /// This field holds one number per box.
  static Field box_column(std::string name, DType dtype);
  static Field array(std::string name, DType dtype, Shape shape = {});
  static Field text(std::string name);
  static Field text_list(std::string name);
  static Field bytes(std::string name);

  /// Returns a copy of this field that records may leave out.
  [[nodiscard]] Field as_optional() const;

  bool operator==(const Field&) const = default;
};

/// What every record of a dataset holds.
struct Schema {
  std::vector<Field> fields{};
  /// Holds the name of each class, indexed by label. It is empty where labels are bare numbers.
  std::vector<std::string> classes{};
  /// Holds the source's own id of each class, such as COCO's category ids, or is empty.
  std::vector<std::int64_t> class_ids{};
  /// Holds the name of each keypoint, or is empty.
  std::vector<std::string> keypoint_names{};
  /// For each keypoint, this gives the one whose place it takes in a mirrored image. If it is
  /// empty, a Writer pairs them by the sides that their names have, such as "left_eye".
  std::vector<int> keypoint_flip{};
  /// If the records are frames, this names the field that tells their sequence. A sequence ends
  /// where that changes, or where an integer field "frame_index" does not rise by 1. A field
  /// "timestamp", in seconds, gives its rate.
  std::string sequence{};
  /// Holds a JSON object with what the source says of itself, such as its statistics, or is empty.
  std::string metadata{};

  /// Returns the field with this name, or null if there is none.
  const Field* find(std::string_view name) const;

  /// Reads what to_json() writes. Throws DataError if the text is not a schema.
  static Schema from_json(std::string_view json);
  /// Returns one line of JSON, as a dataset stores it.
  std::string to_json() const;

  bool operator==(const Schema&) const = default;
};

}  // namespace stoker
#pragma GCC visibility pop
