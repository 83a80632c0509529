#pragma once

#include "augment/plan.h"
#include "stoker/record.h"

namespace stoker {

/// Moves a record's boxes, keypoints and masks, and its size, as the plan moves its pixels.
/// With `clip`, boxes end at the output's edges, and keypoints beyond them become absent.
void follow_plan(const Plan& plan, const Schema& schema, bool clip, Record& record);

/// Swaps x and y in a record's boxes, keypoints, masks and size.
void transpose_annotations(Record& record);

/// Run-length codes one value per pixel, given row by row. With `binary`, they must be 0 or 1.
Mask mask_of(int width, int height, std::span<const std::int32_t> pixels, bool binary);

}  // namespace stoker
