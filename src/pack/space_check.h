#pragma once

#include "sources/sequence_source.h"

namespace stoker {

/// Frames take many times the room of their videos. This estimates it from the source's specimens,
/// warns if it is large, and throws UsageError if the output's disk lacks it.
void check_space(const SequenceSource& source, const Schema& schema, const WriterOptions& options);

}  // namespace stoker
