#pragma once

#include "stoker/pack_options.h"

namespace stoker::fuzz {

/// Goes through a source as a packer would, as if each of its images were 40x30.
void read_all_items(const std::filesystem::path& source, PackOptions options);

}  // namespace stoker::fuzz
