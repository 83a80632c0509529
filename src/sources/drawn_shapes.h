#pragma once

// What LabelMe's and CVAT's files share: images with shapes that were drawn on them by hand.

#include <deque>
#include <map>

#include "sources/boxes.h"
#include "sources/class_list.h"
#include "sources/source.h"

namespace stoker {

struct DrawnShape {
  std::string name;
  Box box{};
  /// x, y, x, y, ... It is empty for a plain box.
  std::vector<double> outline{};

  /// Throws DataError unless there are at least three points.
  static DrawnShape polygon(std::string name, std::vector<double> outline);
  /// `degrees` turn it clockwise about its centre.
  static DrawnShape rectangle(std::string name, const Box& corners, double degrees = 0);
  static DrawnShape ellipse(std::string name, const Box& corners, double degrees = 0);
};

struct DrawnImage {
  /// It has the key, the image, the origin and the declared size, or else a problem.
  SourceItem item;
  std::vector<DrawnShape> shapes;
  /// If it is set, it gives the image's bytes, and the item names no file.
  std::function<Bytes()> read_image{};
};

/// Gives each shape a box, and also a mask if any shape of the source has an outline.
class DrawnShapesSource : public Source {
 public:
  bool next(SourceItem& item) final;

 protected:
  explicit DrawnShapesSource(const PackRequest& request) : classes_(request) {}

  /// Counts something of this kind that the records will lack.
  void pass_over(const std::string& kind) { ++passed_over_[kind]; }
  /// Makes the schema, once all images are there.
  void finish(const PackRequest& request);

  ClassList classes_;
  std::deque<DrawnImage> images_;

 private:
  std::map<std::string, std::size_t> passed_over_;
};

}  // namespace stoker
