#pragma once

// Annotations that can be stored, but can hardly be meant as they are.

#include <optional>
#include <string>
#include <vector>

#include "stoker/record.h"

namespace stoker {

struct Doubt {
  /// A name for programs, such as "reversed_boxes".
  const char* kind;
  /// The cause and the remedy. The words are the same for every record, so they can be counted.
  std::string text;
  /// The number of the first box that gives cause, if any one does.
  std::optional<std::size_t> box{};
};

/// Returns one of each kind that applies. These are the ones that packing warns of.
std::vector<Doubt> strong_doubts_about(const Record& record, const Schema& schema);
/// The same for those that many sound sets give cause for, such as a box that overhangs its image.
std::vector<Doubt> weak_doubts_about(const Record& record);

/// Whether this value of a segmentation mask is a class of the schema, or stands for "ignore".
/// Where the classes are those of a label, any value may be right.
bool is_known_mask_value(std::uint32_t value, const Schema& schema);
/// Whether the classes can only be those of a segmentation, so that each names one of its values.
bool classes_name_mask_values(const Schema& schema);

}  // namespace stoker
