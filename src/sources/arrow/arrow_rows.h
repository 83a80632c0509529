#pragma once

// Arrow's C stream as rows.

#include "sources/stream/row_stream.h"

namespace stoker {

/// The rows of the stream that `open` fills in. `name` stands for it in messages.
std::unique_ptr<RowStream> read_arrow_rows(const std::string& name, const PackOptions& options,
                                           const std::function<void(ArrowArrayStream*)>& open);

/// Reads a Parquet or an Arrow file through PackOptions::open_arrow_file.
RowOpener arrow_file_opener(const PackRequest& request, const fs::path& file);

}  // namespace stoker
