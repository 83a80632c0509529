#pragma once

#include "augment/plan.h"
#include "stoker/record.h"

namespace stoker {

/// Moves a record's boxes, keypoints and masks, and its size, as the plan moves its pixels.
/// With `clip`, boxes end at the output's edges, and keypoints beyond them become absent.
void follow_plan(const Plan& plan, const Schema& schema, bool clip, Record& record);

}  // namespace stoker
