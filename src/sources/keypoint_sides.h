#pragma once

#include <string>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// For each keypoint, the number of the one that takes its place in a mirror. The names may mark
/// their side as "left_eye", "L_Eye", "LEye", "eyeL" and "leye" do. Empty if none have two sides.
std::vector<int> flip_of_keypoints(const std::vector<std::string>& names);

/// Gives the schema the pairs that the options name, if they name any. Throws UsageError.
void pair_keypoints(const PackRequest& request, Schema& schema);

}  // namespace stoker
