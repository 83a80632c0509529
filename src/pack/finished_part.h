#pragma once

// A job that is run again may find its part finished. That is a success if packing it anew would
// give the same.

#include "pack/shard_selection.h"
#include "stoker/dataset.h"

namespace stoker {

/// The output, if it is the very shard that the request asks for and is not to be replaced. The
/// request's files then note their times.
std::optional<Dataset> finished_part(const PackRequest& request);

/// Goes through the items without packing them. Throws Error if the part is of another source, plan
/// or options, or if one of its files has changed since.
void check_finished_part(const Dataset& part, ShardSelection& items, std::uint64_t settings);

}  // namespace stoker
