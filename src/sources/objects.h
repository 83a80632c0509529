#pragma once

// The one builder of boxes, their labels, keypoints, masks and further values, for every format.

#include <limits>

#include "sources/formats/planned_files.h"
#include "sources/polygons.h"
#include "sources/source.h"
#include "stoker/size.h"
#include "untyped/object.h"

namespace stoker {

/// An object's shape, in one of three forms, or in none.
struct Outline {
  Polygons polygons{};
  /// x, y, x, y, ... in fractions of the image.
  std::vector<double> fractions{};
  std::shared_ptr<const Mask> mask{};

  bool empty() const { return polygons.empty() && fractions.empty() && !mask; }
};

/// Reads polygons or a run-length code in COCO's forms. It adds the polygons' points to `points`.
Outline outline_in(const Object& shape, std::vector<double>* points = nullptr);

/// Makes triples of pairs of x and y. A point at 0, 0 or below is absent.
std::vector<double> with_visibility(std::span<const double> pairs);

/// The objects of one image. Each setter is about the object that was added last.
struct Objects {
  /// These are two opposite corners, in any order.
  std::vector<Box> boxes;
  std::vector<std::int64_t> labels;
  /// These may end before the boxes do.
  std::vector<Outline> outlines;
  /// Each has x, y and a visibility for each point.
  std::vector<std::vector<double>> keypoints;
  /// The corners of the oriented boxes, by their numbers.
  std::map<std::size_t, std::array<double, 8>> corners;
  /// The numbers of each column.
  std::vector<std::vector<double>> values;
  /// The object that each label and group has.
  std::map<std::pair<std::int64_t, std::string>, std::size_t> groups;

  void add(const Box& box, std::int64_t label);
  /// Throws DataError unless there are at least three points. Polygons with the same label and
  /// group are the parts of one object.
  void add_polygon(std::span<const double> outline, std::int64_t label,
                   const std::string& group = "");
  /// `degrees` turn the shape clockwise about its centre.
  void add_rectangle(const Box& box, double degrees, std::int64_t label);
  void add_ellipse(const Box& box, double degrees, std::int64_t label);
  /// `patch` is a picture of the object whose top left corner lies at that place in the image.
  void add_patch(const Array& patch, int left, int top, Size image, std::int64_t label);

  Outline& outline();
  void set_corners(std::span<const double> eight);
  void set_keypoints(std::vector<double> triples);
  void set(std::size_t column, double value) { set(column, std::span(&value, 1)); }
  void set(std::size_t column, std::span<const double> row);
};

/// What the objects of all of a source's records have.
class ObjectFields {
 public:
  /// Whether an object without an outline has an empty mask, and not its rectangle.
  bool leaves_boxes_empty = false;
  bool is_in_fractions = false;
  bool has_labels = true;
  bool has_masks = false;
  /// Whether the records have oriented boxes. An object without corners has those of its box.
  bool is_oriented = false;
  std::size_t keypoints = 0;

  /// Returns the number of the column, which it adds if it is new. An Int64 column becomes Float64
  /// once it holds a fraction.
  std::size_t column(const Field& field);
  /// The number that stands for a text in a column of texts.
  double number_for(std::string_view text);

  void see(const Objects& objects);
  void declare(Schema& schema) const;
  /// The labels must be final by now.
  void fill(Objects objects, SourceItem& item) const;

 private:
  void place(const Objects& objects, Record& record, int width, int height) const;
  Value values_in(const Objects& objects, std::size_t column) const;

  std::vector<Field> columns_;
  ClassList texts_;
};

/// The base of the formats that describe images and the objects in them. The survey reads all of
/// those once, and holds them.
class ObjectSource : public Source {
 public:
  using Source::Source;

  /// The keys of the first images that the plan's rule for images has yet to find.
  std::vector<std::string> keys_without_paths(std::size_t count) const;

 protected:
  struct Image {
    std::string key{};
    /// If it is empty, the key names the image.
    std::string path{};
    std::string origin{};
    std::string problem{};
    Size size{};
    /// Their labels are what ClassList::see() has returned.
    Objects objects{};
    /// Adds what else the format has.
    std::function<void(Record&)> fill{};
    /// The same on a worker's thread, once the record has its objects.
    std::function<void(Record&)> finish{};
  };

  /// Takes an image that is complete.
  void add(Image image);
  /// Counts something of this kind that the records will lack.
  void leave_out(const std::string& kind) { ++left_out_[kind]; }
  /// These are for a format with a file for each image. The image has that file's name, or else
  /// the one that the file gives, which is often stale.
  void find_image(const PlannedFiles::File& file, std::string_view given, Image& image);
  void warn_of_bare_images(std::string_view kind);
  std::int64_t named(std::string_view name) {
    return static_cast<std::int64_t>(classes_.see(name, true));
  }

  void declare_fields() override;
  bool read(SourceItem& item) final;

  ObjectFields fields_;
  bool has_objects_ = true;

 private:
  std::deque<Image> images_;
  std::map<std::string, std::size_t> left_out_;
};

/// A side of an image from a file, where anything but a positive number stands for none.
inline int side_from(double number) { return static_cast<int>(std::clamp(number, 0.0, 1e9)); }

}  // namespace stoker
