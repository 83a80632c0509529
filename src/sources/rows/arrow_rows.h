#pragma once

#include "sources/rows/rows.h"

namespace stoker {

/// The rows of the stream in Arrow's C interface that `open` fills in. `name` stands for it in
/// messages.
RowReader read_arrow_rows(const std::string& name, const PackOptions& options,
                          const SourcePlan& plan,
                          const std::function<void(ArrowArrayStream*)>& open,
                          std::uint64_t first_row = 0);

/// Opens a Parquet file at the start of a row group, as an ArrowFileOpener does at its first row.
/// The Python package sets it. Its streams list those starts in their metadata.
using RowGroupOpener =
    std::function<void(const fs::path& file, std::uint64_t first_row, ArrowArrayStream* out)>;
RowGroupOpener& row_group_opener();

}  // namespace stoker
