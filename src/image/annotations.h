#pragma once

// A record's boxes, with all that belongs to each, under geometry.

#include <algorithm>
#include <vector>

#include "image/masks.h"
#include "stoker/record.h"

namespace stoker {

/// Null if the record has no such field of that type.
template <class T>
T* find_field(Record& record, std::string_view name) {
  const auto found = record.fields.find(name);
  return found == record.fields.end() ? nullptr : std::get_if<T>(&found->second);
}

template <class Visit>
void for_each_mask(Record& record, const Visit& visit) {
  for (const char* name : {fields::kMasks, fields::kSegmentation}) {
    if (auto* masks = find_field<std::vector<Mask>>(record, name))
      std::ranges::for_each(*masks, visit);
  }
}

/// Four values per box; none without the field.
std::span<float> box_edges(Record& record);

/// Moves boxes and keypoints.
void move_points(const Matrix& matrix, Record& record);
/// Ends boxes at the edges of the record's size, and makes keypoints beyond them absent.
void clip_points(Record& record);
/// Gives each keypoint the place of its mirror image's.
void swap_keypoints(const Schema& schema, Record& record);

/// Moves a record's boxes, keypoints, masks and size as the plan moves its pixels. Nothing is
/// clipped.
void follow_plan(const GeometryPlan& plan, Record& record);
/// Swaps x and y in a record's boxes, keypoints, masks and size.
void transpose_annotations(Record& record);

/// Removes the other boxes from every per-box field.
void keep_boxes(const Schema& schema, const std::vector<bool>& keep, Record& record);
/// Appends another record's boxes. Where only one of the two has an optional field, or rows differ
/// in length, zeros make up the rest.
void append_boxes(const Schema& schema, Record& from, Record& to);

}  // namespace stoker
