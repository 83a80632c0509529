#pragma once

#include "sources/rows/given_rows.h"
#include "stoker/pack.h"

namespace stoker {

/// Packs the rows as pack() does those of a table. A plan is one that probe_rows() made of a
/// sample, and gives them the sample's fields.
PackSummary pack_rows(const GivenRows& rows, const std::filesystem::path& output,
                      const PackOptions& options, const SourcePlan* plan = nullptr);

SourcePlan probe_rows(const GivenRows& rows, const PackOptions& options);

/// The class list that these rows alone would give. It is empty if their labels need none, or if
/// the table has a list of its own.
std::vector<std::string> classes_in_rows(const GivenRows& rows, SourcePlan plan);

}  // namespace stoker
