#pragma once

#include <optional>

#include "sources/source.h"

namespace stoker {

/// Opens the source, and gives its records the layers that the options name.
std::unique_ptr<Source> open_with_layers(const SourceFormat& format, const PackRequest& request);

/// The name of the layer that the options make of this column, in whatever case, or nothing.
std::optional<std::string> layer_of_column(const PackOptions& options, std::string_view column);

}  // namespace stoker
