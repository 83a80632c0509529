#pragma once

// Tables that Python code reads, as the packer takes them. The packer may read them, and let go of
// them, without the GIL.

#include "convert.h"
#include "sources/formats/decoded.h"
#include "sources/rows/arrow_rows.h"

namespace stoker::python {

/// Reads a Parquet or an Arrow file with pyarrow; an ArrowFileOpener.
void open_with_pyarrow(const std::filesystem::path& file, const std::vector<std::string>& unneeded,
                       ArrowArrayStream* out);

/// The same as a RowGroupOpener.
void open_row_group_with_pyarrow(const std::filesystem::path& file, std::uint64_t first_row,
                                 ArrowArrayStream* out);

/// Reads videos with PyAV; a SequenceOpener.
DecodedSequences open_with_pyav(const std::string& format,
                                const std::vector<std::filesystem::path>& paths,
                                const std::string& split);

/// From a stoker._packing.rows.Rows, which must outlive the result.
GivenRows given_rows(nb::handle rows);

/// Throws Interrupted, so that the packer keeps its work, and remembers the error.
[[noreturn]] void interrupt_with(const nb::python_error& error);
/// Raises the error that was remembered, if there is one.
void raise_interruption();

}  // namespace stoker::python
