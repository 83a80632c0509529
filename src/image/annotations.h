#pragma once

// A record's boxes, with all that belongs to each, under geometry.

#include <algorithm>
#include <vector>

#include "image/mask_mover.h"
#include "record/field_kinds.h"

namespace stoker {

/// Null if the record has none.
inline Mask* segmentation_of(Record& record) {
  auto* masks = find_field<std::vector<Mask>>(record, fields::kSegmentation);
  return masks == nullptr ? nullptr : &masks->front();
}

/// Four values per box; none without the field.
std::span<float> box_edges(Record& record);

/// Eight values per box; none without oriented boxes.
std::span<float> box_corners(Record& record);

inline Corners box_at(std::span<const float> edges, std::size_t box) {
  return {edges[4 * box], edges[4 * box + 1], edges[4 * box + 2], edges[4 * box + 3]};
}
/// A box that is inside out has none.
inline double area_of(const Corners& box) {
  return std::max(box[2] - box[0], 0.0) * std::max(box[3] - box[1], 0.0);
}
/// It is inside out if they have none.
inline Corners overlap_of(const Corners& a, const Corners& b) {
  return {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])};
}
inline double shared_area(const Corners& a, const Corners& b) { return area_of(overlap_of(a, b)); }
/// How many of a box's keypoints are not absent.
int count_keypoints(Record& record, std::size_t box);

/// Moves boxes, points and corners.
void move_points(const Matrix& matrix, Record& record);
/// Ends boxes at the edges of the record's size.
void clip_box_edges(Record& record);
/// Makes points beyond those edges absent.
void clip_points(Record& record);
/// Gives each keypoint the place of its mirror image's.
void swap_keypoints(const Schema& schema, Record& record);

bool has_masks(const Record& record);
void move_masks(MaskMover mover, std::uint32_t fill, Record& record);

/// Moves a record's boxes, keypoints, masks and size as the plan moves its pixels. Nothing is
/// clipped.
void follow_plan(const GeometryPlan& plan, Record& record);
/// Swaps x and y in a record's boxes, keypoints, masks and size.
void transpose_annotations(Record& record);

/// Removes the other boxes from every per-box field.
void keep_boxes(const Schema& schema, const std::vector<bool>& keep, Record& record);
/// Appends another record's boxes. Where only one of the two has an optional field, or rows differ
/// in length, zeros make up the rest. An absent column of floats is NaN.
void append_boxes(const Schema& schema, Record& from, Record& to);

}  // namespace stoker
