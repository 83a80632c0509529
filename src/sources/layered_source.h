#pragma once

#include "sources/source.h"

namespace stoker {

/// Opens the source, and gives its records the layers that the options name.
std::unique_ptr<Source> open_with_layers(const SourceFormat& format, const PackRequest& request);

/// Whether the options make a layer of this name.
bool names_a_layer(const PackOptions& options, std::string_view name);

}  // namespace stoker
