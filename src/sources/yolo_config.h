#pragma once

#include <string>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// What a YOLO dataset's YAML file says, or its folders imply.
struct YoloConfig {
  /// Folders of images, or text files that list them.
  std::vector<fs::path> parts;
  std::vector<std::string> names;
  std::size_t keypoints = 0;
  /// Numbers per keypoint: 2, or 3 with a visibility.
  std::size_t keypoint_numbers = 0;
  std::vector<int> keypoint_flip;
  /// The files that this was read from.
  std::vector<fs::path> files;
};

bool is_yolo(const PackRequest& request);
YoloConfig read_yolo_config(const PackRequest& request);

}  // namespace stoker
