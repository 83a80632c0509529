#pragma once

#include <string>
#include <vector>

#include "sources/source.h"

namespace stoker {

/// Once an item's image has been checked: reads its mask, runs its `finish`, and moves annotations
/// that were made for another size or for the unturned pixels onto the upright image, with a
/// warning.
void finish_annotations(SourceItem& item, int orientation, std::vector<std::string>& warnings);

}  // namespace stoker
